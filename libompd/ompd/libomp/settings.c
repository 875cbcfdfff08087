/* Finds the variable behind an environment setting. libomp has a sorted table of its settings,
 * each with the function that prints it for OMP_DISPLAY_ENV. */
#include "ompd/libomp/libomp.h"

struct setting {
    uint64_t name, parse, print, data, flags;
};

enum { SETTING_WORDS = sizeof(struct setting) / 8, MIN_SETTINGS = 64, MAX_SEARCH = 1 << 20 };

static bool is_setting(const struct loaded_module *module, const uint64_t *words)
{
    for (int i = 0; i < 3; i++)
        if (!range_holds(module->extent, words[i]) || words[i] >= module->data.low)
            return false;
    return (words[4] & ~0x100000001U) == 0;
}

static ompd_rc_t find_table(struct loaded_runtime *runtime)
{
    const struct target *target = &runtime->process->target;
    struct kmp *kmp = kmp_of(runtime);
    uint64_t start = runtime->module.data.low & ~7ULL;
    if (kmp->threads - start > MAX_SEARCH)
        return ompd_rc_unsupported;
    size_t count = (kmp->threads - start) / 8;
    uint64_t *words;
    TRY(target_read_copy(target, start, count * 8, &words));
    for (size_t i = 0, run; i < count && !kmp->settings; i++) {
        for (run = 0; i + (run + 1) * SETTING_WORDS <= count &&
                      is_setting(&runtime->module, words + i + run * SETTING_WORDS);)
            run++;
        if (run >= MIN_SETTINGS) {
            kmp->settings = start + 8 * i;
            kmp->setting_count = run;
        }
    }
    target_free(target, words);
    return kmp->settings ? ompd_rc_ok : ompd_rc_unsupported;
}

static ompd_rc_t scan_printer(struct loaded_runtime *runtime, const char *name,
                              struct code_facts *facts)
{
    const struct target *target = &runtime->process->target;
    const struct kmp *kmp = kmp_of(runtime);
    for (size_t low = 0, high = kmp->setting_count; low < high;) {
        size_t middle = (low + high) / 2;
        struct setting setting;
        char text[64];
        TRY(target_read(target, kmp->settings + middle * sizeof setting, sizeof setting, &setting));
        TRY(target_read_string(target, setting.name, sizeof text, text));
        int order = strcmp(name, text);
        if (order == 0)
            return code_scan(target, runtime->process->cpu, &runtime->module,
                             (struct range){setting.print, setting.print}, facts);
        /* KMP_AFFINITY is sorted last. */
        if (order < 0 || strcmp(text, "KMP_AFFINITY") == 0)
            high = middle;
        else
            low = middle + 1;
    }
    return ompd_rc_unavailable;
}

ompd_rc_t kmp_find_setting(struct loaded_runtime *runtime, const char *name, uint64_t *variable)
{
    struct kmp *kmp = kmp_of(runtime);
    struct code_facts facts;
    if (!kmp->settings)
        TRY(find_table(runtime));
    /* Printers also read the variable that chooses the output format. This one reads it first. */
    if (!kmp->print_format) {
        TRY(scan_printer(runtime, "OMP_AFFINITY_FORMAT", &facts));
        kmp->print_format = facts.globals[0];
    }
    TRY(scan_printer(runtime, name, &facts));
    size_t index = facts.globals[0] == kmp->print_format;
    if (!kmp->print_format || index >= facts.global_count)
        return ompd_rc_unsupported;
    *variable = facts.globals[index];
    return ompd_rc_ok;
}
