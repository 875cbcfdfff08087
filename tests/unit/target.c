/* Checked reads, lists, maps and the reading of code. */
#include "ompd/target/code.h"
#include "ompd/target/map.h"
#include "unit.h"

#include <stdlib.h>

TEST(a_string_may_end_where_memory_does)
{
    char text[64];
    mock_write(MOCK_END - 4, "abc", 4);
    OK(target_read_string(&mock_target, MOCK_END - 4, sizeof text, text));
    CU_ASSERT_STRING_EQUAL(text, "abc");
    GIVES(incomplete, target_read_string(&mock_target, MOCK_END - 4, 3, text));
    CU_ASSERT_STRING_EQUAL(text, "ab");
    mock_write(MOCK_END - 1, "d", 1);
    GIVES(device_read_error, target_read_string(&mock_target, MOCK_END - 4, sizeof text, text));
}

TEST(a_null_pointer_never_reaches_the_tool)
{
    uint64_t word;
    GIVES(device_read_error, target_read_word(&mock_target, 8, &word));
    GIVES(device_read_error, target_read_word(&mock_target, UINT64_MAX - 3, &word));
    CU_ASSERT(tally.reads == 0);
}

TEST(any_ring_in_a_list_is_found_in_linear_time)
{
    for (int round = 0; round < 300; round++) {
        uint64_t length = 1 + random_below(500), last = MOCK_START + 8 * (length - 1);
        bool holds;
        for (uint64_t node = MOCK_START; node < last; node += 8)
            mock_word(node, node + 8);
        mock_word(last, 0);
        OK(list_holds(&mock_target, MOCK_START, 0, last, &holds));
        CU_ASSERT(holds);
        mock_word(last, MOCK_START + 8 * random_below(length));
        tally.reads = 0;
        GIVES(error, list_holds(&mock_target, MOCK_START, 0, MOCK_END, &holds));
        CU_ASSERT((uint64_t)tally.reads <= 4 * length);
    }
}

TEST(a_map_behaves_as_an_array)
{
    enum { KEYS = 3000 };
    static uint64_t model[KEYS];
    struct map map = {0};
    for (int step = 0; step < 10000; step++) {
        uint64_t key = 1 + random_below(KEYS - 1), value = 0;
        CU_ASSERT(map_get(&map, key << 20, &value) == (model[key] != 0) && value == model[key]);
        OK(map_put(&mock_target, &map, key << 20, model[key] = 1 + random_below(1000)));
    }
    map_clear(&mock_target, &map);
}

static struct code_facts scan(const struct cpu *cpu, const void *code, size_t size)
{
    const struct loaded_module module = {.data = {MOCK_START + 0x1000, MOCK_END}};
    struct code_facts facts;
    mock_write(MOCK_START, code, size);
    GIVES(ok, code_scan(&mock_target, cpu, &module, (struct range){MOCK_START, MOCK_START + size},
                        &facts));
    return facts;
}

TEST(a_getter_leads_to_its_variable)
{
    /* endbr64; lea 0x1ff5(%rip), %rax; mov (%rax), %eax; ret */
    const uint8_t x86[] = {0xf3, 0x0f, 0x1e, 0xfa, 0x48, 0x8d, 0x05,
                           0xf5, 0x1f, 0,    0,    0x8b, 0x00, 0xc3};
    /* adrp x0, +0x2000; ldr w0, [x0, 16]; ret */
    const uint32_t arm[] = {0xd0000000, 0xb9401000, 0xd65f03c0};
    CU_ASSERT(scan(&cpu_x86_64, x86, sizeof x86).last_global == MOCK_START + 0x2000);
    CU_ASSERT(scan(&cpu_aarch64, arm, sizeof arm).last_global == MOCK_START + 0x2010);
}

TEST(a_scan_ends_with_its_function)
{
    /* The next function: mov 0x2000(%rip), %eax */
    mock_write(MOCK_START + 6, "\x8b\x05\x00\x20\x00\x00", 6);
    /* call +0x100; ret */
    struct code_facts facts = scan(&cpu_x86_64, "\xe8\x00\x01\x00\x00\xc3", 6);
    CU_ASSERT(facts.global_count == 0 && facts.first_callee == MOCK_START + 0x105);
}

TEST(decoding_any_bytes_stays_within_them)
{
    for (int round = 0; round < 50000; round++) {
        size_t size = 1 + random_below(CPU_MAX_INSTRUCTION);
        uint8_t *code = malloc(size);
        for (size_t i = 0; i < size; i++)
            code[i] = (uint8_t)random_below(256);
        struct machine_step decoded;
        if ((round % 2 ? &cpu_x86_64 : &cpu_aarch64)->decode(code, size, MOCK_START, &decoded))
            CU_ASSERT(decoded.length >= 1 && decoded.length <= size &&
                      decoded.destination < CPU_REGISTERS && decoded.base < CPU_REGISTERS);
        free(code);
    }
}
