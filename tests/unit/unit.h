/* CUnit tests register themselves. */
#ifndef UNIT_UNIT_H
#define UNIT_UNIT_H

#include "ompd/target/target.h"
#include "support/tool.h"

#include <CUnit/CUnit.h>
#include <string.h>

void add_test(const char *name, void (*run)(void));

#define TEST(name)                                            \
    static void name(void);                                   \
    __attribute__((constructor)) static void add_##name(void) \
    {                                                         \
        add_test(#name, name);                                \
    }                                                         \
    static void name(void)

#define OK(call) CU_ASSERT_FATAL((call) == ompd_rc_ok)
#define GIVES(code, call) CU_ASSERT((call) == ompd_rc_##code)

/* Mock memory, which is zeroed before each test. */
enum { MOCK_START = 0x100000, MOCK_SIZE = 1 << 18, MOCK_END = MOCK_START + MOCK_SIZE };
extern struct subject mock;
extern struct target mock_target;
void mock_reset(void);
uint64_t mock_alloc(size_t size);
void mock_write(uint64_t address, const void *bytes, size_t size);
void mock_word(uint64_t address, uint64_t word);
void mock_int(uint64_t address, int32_t value);
/* Allocates a variable that the tool can look up. */
uint64_t mock_symbol(const char *name, const void *bytes, size_t size);

/* The same numbers on each run. */
uint64_t random_below(uint64_t limit);

#endif
