#include "unit.h"

#include <stdlib.h>

enum { MAX_SYMBOLS = 32 };

static uint8_t memory[MOCK_SIZE];
static size_t used, symbol_count;
static struct {
    const char *name;
    uint64_t address;
} symbols[MAX_SYMBOLS];
static uint64_t random_state;

static bool holds(uint64_t address, size_t size)
{
    return address >= MOCK_START && address <= MOCK_END && size <= MOCK_END - address;
}

static bool read_mock(struct subject *subject, uint64_t address, size_t size, void *buffer)
{
    (void)subject;
    return holds(address, size) && memcpy(buffer, memory + (address - MOCK_START), size);
}

static bool lookup(struct subject *subject, const char *name, int lwp, uint64_t *address)
{
    (void)subject, (void)lwp;
    for (size_t i = 0; i < symbol_count; i++)
        if (strcmp(symbols[i].name, name) == 0) {
            *address = symbols[i].address;
            return true;
        }
    return false;
}

struct subject mock = {.read = read_mock, .lookup = lookup};
struct target mock_target;

void mock_reset(void)
{
    memset(memory, 0, sizeof memory);
    used = symbol_count = mock.lwp_count = 0;
    random_state = 1;
    tally = (struct tally){0};
    mock_target = (struct target){tool_callbacks, context_of(&mock)};
}

uint64_t mock_alloc(size_t size)
{
    uint64_t address = MOCK_START + used;
    used += (size + 63) & ~(size_t)63;
    return address;
}

void mock_write(uint64_t address, const void *bytes, size_t size)
{
    if (!holds(address, size))
        abort();
    memcpy(memory + (address - MOCK_START), bytes, size);
}

void mock_word(uint64_t address, uint64_t word)
{
    mock_write(address, &word, sizeof word);
}

void mock_int(uint64_t address, int32_t value)
{
    mock_write(address, &value, sizeof value);
}

uint64_t mock_symbol(const char *name, const void *bytes, size_t size)
{
    symbols[symbol_count].name = name;
    symbols[symbol_count].address = mock_alloc(size);
    mock_write(symbols[symbol_count].address, bytes, size);
    return symbols[symbol_count++].address;
}

uint64_t random_below(uint64_t limit)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (random_state >> 24) % limit;
}
