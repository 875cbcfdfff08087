#include "agent/loader.h"

#include <stdatomic.h>
#include <string.h>

enum { HIDDEN_VERSION = 0x8000 };

loaded_module first_module(void)
{
    return _r_debug.r_map;
}

loaded_module agent_module(void)
{
    static _Atomic loaded_module found;
    if (!found)
        found = module_at((uintptr_t)agent_module);
    return found;
}

loaded_module module_at(uintptr_t address)
{
    /* A program that is not position-independent has the base 0, so the highest base wins. */
    loaded_module best = NULL;
    for (loaded_module module = first_module(); module; module = module->l_next) {
        bool holds = address >= module->l_addr && address < end_of_code(module);
        if (holds && (!best || module->l_addr > best->l_addr))
            best = module;
    }
    return best;
}

static uintptr_t dynamic_value(loaded_module module, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = module->l_ld; entry && entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader adds the module's base to some of these addresses in place, and not to others. */
static const void *dynamic_table(loaded_module module, ElfW(Sxword) tag)
{
    uintptr_t address = dynamic_value(module, tag);
    if (address && address < module->l_addr)
        address += module->l_addr;
    return (const void *)address;
}

struct symbol_query {
    loaded_module module;
    const char *name, *version;
    const ElfW(Sym) * symbols;
    const char *strings;
};

/* Null if the index stands for no version. */
static const char *version_name(const struct symbol_query *query, unsigned index)
{
    const char *next = dynamic_table(query->module, DT_VERDEF);
    while (next && index > VER_NDX_GLOBAL) {
        const ElfW(Verdef) *version = (const ElfW(Verdef) *)next;
        if (version->vd_ndx == index)
            return query->strings + ((const ElfW(Verdaux) *)(next + version->vd_aux))->vda_name;
        next = version->vd_next ? next + version->vd_next : NULL;
    }
    return NULL;
}

static bool answers(const struct symbol_query *query, uint32_t index)
{
    const ElfW(Sym) *symbol = &query->symbols[index];
    if (symbol->st_shndx == SHN_UNDEF || ELF64_ST_BIND(symbol->st_info) == STB_LOCAL ||
        strcmp(query->strings + symbol->st_name, query->name) != 0)
        return false;
    const ElfW(Versym) *versions = dynamic_table(query->module, DT_VERSYM);
    if (!versions)
        return true;
    if (!query->version)
        return !(versions[index] & HIDDEN_VERSION);
    const char *version = version_name(query, versions[index] & ~HIDDEN_VERSION);
    return !version || strcmp(version, query->version) == 0;
}

/* These two return a symbol's index, or 0. */
static uint32_t search_gnu_hash(const struct symbol_query *query, const uint32_t *table)
{
    uint32_t bucket_count = table[0], first_hashed = table[1], filter_words = table[2];
    const uint32_t *buckets = (const uint32_t *)((const ElfW(Addr) *)&table[4] + filter_words);
    const uint32_t *hashes = buckets + bucket_count;
    uint32_t hash = 5381;
    for (const char *letter = query->name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        if (answers(query, index))
            return index;
        bool ends_chain = hashes[index - first_hashed] & 1;
        if (ends_chain)
            break;
    }
    return 0;
}

static uint32_t search_all(const struct symbol_query *query, uint32_t count)
{
    for (uint32_t index = 1; index < count; index++)
        if (answers(query, index))
            return index;
    return 0;
}

void *exported_by(loaded_module module, const char *name, const char *version)
{
    const struct symbol_query query = {module, name, version, dynamic_table(module, DT_SYMTAB),
                                       dynamic_table(module, DT_STRTAB)};
    const uint32_t *gnu_hash = dynamic_table(module, DT_GNU_HASH);
    const uint32_t *old_hash = dynamic_table(module, DT_HASH);
    if (!query.symbols || !query.strings)
        return NULL;
    uint32_t index = 0;
    if (gnu_hash)
        index = search_gnu_hash(&query, gnu_hash);
    else if (old_hash)
        index = search_all(&query, old_hash[1]);
    return index ? (void *)(module->l_addr + query.symbols[index].st_value) : NULL;
}

/* glibc's struct r_scope_elem. */
struct search_list {
    loaded_module *modules;
    unsigned count;
};

/* The part of glibc's link_map from l_scope_mem to l_scope. */
struct search_lists {
    const struct search_list *room[4];
    size_t capacity;
    const struct search_list *const *lists; /* A null pointer ends them. */
};

/* That part is private, and its place varies. In the program's own link_map it is easy to tell,
 * since `lists` points at `room`. Returns 0 if it is not there. */
static size_t search_lists_offset(void)
{
    enum { LAST_OFFSET = 1280 };
    static _Atomic size_t found;
    for (size_t offset = sizeof(struct link_map); !found && offset < LAST_OFFSET;
         offset += sizeof(void *)) {
        const struct search_lists *candidate = (const void *)((char *)first_module() + offset);
        if (candidate->lists == candidate->room && candidate->capacity == 4)
            found = offset;
    }
    return found;
}

static const struct search_list *const *search_lists_of(loaded_module module)
{
    static const struct search_list *const none[] = {NULL};
    size_t offset = search_lists_offset();
    return offset ? ((const struct search_lists *)((const char *)module + offset))->lists : none;
}

loaded_module searched_module(loaded_module user, size_t index)
{
    for (const struct search_list *const *list = search_lists_of(user); *list; list++) {
        size_t count = (*list)->count;
        atomic_thread_fence(memory_order_acquire);
        if (index < count)
            return (*list)->modules[index];
        index -= count;
    }
    return NULL;
}

size_t global_module_count(void)
{
    const struct search_list *global = search_lists_of(first_module())[0];
    return global ? global->count : 0;
}

void each_import(loaded_module module, import_visitor *visit, void *context)
{
    static const ElfW(Sxword) tables[][2] = {{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}};
    const ElfW(Sym) *symbols = dynamic_table(module, DT_SYMTAB);
    const char *strings = dynamic_table(module, DT_STRTAB);
    if (!symbols || !strings)
        return;
    for (size_t table = 0; table < sizeof tables / sizeof *tables; table++) {
        const ElfW(Rela) *relocations = dynamic_table(module, tables[table][0]);
        size_t count = dynamic_value(module, tables[table][1]) / sizeof *relocations;
        for (size_t i = 0; relocations && i < count; i++) {
            const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
            if (!symbol->st_name || symbol->st_shndx != SHN_UNDEF)
                continue;
            struct module_import import = {.name = strings + symbol->st_name,
                                           .is_weak = ELF64_ST_BIND(symbol->st_info) == STB_WEAK,
                                           .slot =
                                               (void *)(module->l_addr + relocations[i].r_offset)};
            memcpy(&import.address, import.slot, sizeof import.address);
            visit(&import, context);
        }
    }
}
