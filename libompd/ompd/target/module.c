#include "ompd/target/module.h"

#include <elf.h>

enum {
    MAX_DYNAMIC_ENTRIES = 4096,
    MAX_SEGMENTS = 64,
    MAX_HASH_CHAIN = 4096,
    MAX_SYMBOL_NAME = 256,
    MAX_MOVED_IMPORTS = 64,
    RESERVED_SLOTS = 3 /* for the loader, in front of those of the PLT */
};
enum { GNU_BUCKETS, GNU_FIRST_SYMBOL, GNU_BLOOM_WORDS, GNU_BLOOM_SHIFT };

static void note_dynamic_entry(struct loaded_module *module, const Elf64_Dyn *entry)
{
    /* The loader relocates these in place, unless the section is read-only. */
    uint64_t address = entry->d_un.d_ptr + (entry->d_un.d_ptr < module->bias ? module->bias : 0);
    if (entry->d_tag == DT_SYMTAB)
        module->symbols = address;
    else if (entry->d_tag == DT_STRTAB)
        module->strings = address;
    else if (entry->d_tag == DT_GNU_HASH)
        module->gnu_hash = address;
    else if (entry->d_tag == DT_HASH)
        module->sysv_hash = address;
    else if (entry->d_tag == DT_JMPREL)
        module->imports = address;
    else if (entry->d_tag == DT_PLTGOT)
        module->import_slots = address;
    else if (entry->d_tag == DT_DEBUG)
        module->debug = entry->d_un.d_ptr;
    else if (entry->d_tag == DT_PLTRELSZ)
        module->imports_size = entry->d_un.d_val;
}

ompd_rc_t module_open(const struct target *target, struct loaded_module *module)
{
    Elf64_Dyn entries[32];
    for (size_t done = 0, count; done < MAX_DYNAMIC_ENTRIES; done += count) {
        uint64_t address = module->dynamic + done * sizeof *entries;
        size_t size = sizeof entries;
        TRY(target_read_some(target, address, &size, entries));
        count = size / sizeof *entries;
        if (count == 0) {
            count = 1;
            TRY(target_read(target, address, sizeof *entries, entries));
        }
        for (size_t i = 0; i < count; i++) {
            if (entries[i].d_tag == DT_NULL) {
                uint64_t hash = module->gnu_hash ? module->gnu_hash : module->sysv_hash;
                return target_read(target, hash, sizeof module->hash_header, module->hash_header);
            }
            note_dynamic_entry(module, &entries[i]);
        }
    }
    return ompd_rc_error;
}

static ompd_rc_t map_from_header(const struct target *target, struct loaded_module *module,
                                 uint64_t base)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_SEGMENTS];
    TRY(target_read(target, base, sizeof header, &header));
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_phnum > MAX_SEGMENTS)
        return ompd_rc_incompatible;
    TRY(target_read(target, base + header.e_phoff, header.e_phnum * sizeof *segments, segments));

    struct loaded_module mapped = *module;
    mapped.extent = (struct range){base, base};
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
        uint64_t start = module->bias + segment->p_vaddr;
        struct range range = {start, start + segment->p_memsz};
        if (segment->p_type == PT_LOAD && range.high > mapped.extent.high)
            mapped.extent.high = range.high;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_W) &&
            segment->p_memsz > segment->p_filesz)
            mapped.data = range;
        else if (segment->p_type == PT_GNU_RELRO)
            mapped.relro = range;
        else if (segment->p_type == PT_GNU_EH_FRAME)
            mapped.unwind_index = start;
        else if (segment->p_type == PT_DYNAMIC && start == module->dynamic)
            mapped.machine = header.e_machine;
    }
    if (!mapped.machine)
        return ompd_rc_incompatible;
    if (range_holds(mapped.data, mapped.relro.high))
        mapped.data.low = mapped.relro.high;
    *module = mapped;
    return ompd_rc_ok;
}

ompd_rc_t module_map(const struct target *target, struct loaded_module *module)
{
    if (module->machine)
        return ompd_rc_ok;
    if (module->bias)
        return map_from_header(target, module, module->bias);
    /* Only an executable at a fixed address has no bias. Its hash table follows its headers, unless
     * a tool such as patchelf has moved it. Then we try where GNU ld, and lld and mold, begin. */
    uint64_t hash = module->gnu_hash ? module->gnu_hash : module->sysv_hash;
    const uint64_t bases[] = {hash - hash % TARGET_PAGE, 0x400000, 0x200000};
    ompd_rc_t rc = ompd_rc_incompatible;
    for (size_t i = 0; i < COUNT_OF(bases) && rc != ompd_rc_ok; i++)
        rc = map_from_header(target, module, bases[i]);
    return rc;
}

struct export_query {
    const char *name;
    int skipped_versions; /* counts down as they are met */
};

static ompd_rc_t match_symbol(const struct target *target, const struct loaded_module *module,
                              uint32_t index, struct export_query *query, struct range *found)
{
    Elf64_Sym symbol;
    char text[MAX_SYMBOL_NAME];
    TRY(target_read(target, module->symbols + (uint64_t)index * sizeof symbol, sizeof symbol,
                    &symbol));
    if (symbol.st_shndx == SHN_UNDEF)
        return ompd_rc_unavailable;
    ompd_rc_t rc = target_read_string(target, module->strings + symbol.st_name, sizeof text, text);
    if (rc == ompd_rc_device_read_error)
        return rc;
    if (strcmp(text, query->name) != 0)
        return ompd_rc_unavailable;
    if (query->skipped_versions > 0) {
        query->skipped_versions--;
        return ompd_rc_unavailable;
    }
    found->low = module->bias + symbol.st_value;
    found->high = found->low + symbol.st_size;
    return ompd_rc_ok;
}

static ompd_rc_t read_index(const struct target *target, uint64_t array, uint32_t index,
                            uint32_t *value)
{
    return target_read(target, array + (uint64_t)index * sizeof *value, sizeof *value, value);
}

static ompd_rc_t search_gnu_hash(const struct target *target, const struct loaded_module *module,
                                 struct export_query *query, struct range *symbol)
{
    const uint32_t *header = module->hash_header;
    if (header[GNU_BLOOM_WORDS] == 0)
        return ompd_rc_unavailable;
    uint32_t hash = 5381;
    for (const char *letter = query->name; *letter; letter++)
        hash = hash * 33 + (unsigned char)*letter;

    uint64_t bloom = module->gnu_hash + sizeof module->hash_header;
    uint64_t buckets = bloom + 8 * (uint64_t)header[GNU_BLOOM_WORDS];
    uint64_t chains = buckets + 4 * (uint64_t)header[GNU_BUCKETS];
    uint64_t filter;
    TRY(target_read_word(target, bloom + 8 * (uint64_t)(hash / 64 % header[GNU_BLOOM_WORDS]),
                         &filter));
    if (!(filter >> hash % 64 & filter >> (hash >> header[GNU_BLOOM_SHIFT] % 32) % 64 & 1))
        return ompd_rc_unavailable;

    uint32_t index;
    TRY(read_index(target, buckets, hash % header[GNU_BUCKETS], &index));
    for (uint32_t step = 0, link = 0; index && !(link & 1) && step < MAX_HASH_CHAIN;
         step++, index++) {
        TRY(read_index(target, chains, index - header[GNU_FIRST_SYMBOL], &link));
        ompd_rc_t rc = (link | 1) == (hash | 1) ? match_symbol(target, module, index, query, symbol)
                                                : ompd_rc_unavailable;
        if (rc != ompd_rc_unavailable)
            return rc;
    }
    return ompd_rc_unavailable;
}

static ompd_rc_t search_sysv_hash(const struct target *target, const struct loaded_module *module,
                                  struct export_query *query, struct range *symbol)
{
    uint32_t hash = 0;
    for (const char *letter = query->name; *letter; letter++) {
        hash = (hash << 4) + (unsigned char)*letter;
        hash = (hash ^ (hash >> 24 & 0xf0)) & 0x0fffffff;
    }
    uint32_t bucket_count = module->hash_header[0];
    uint64_t buckets = module->sysv_hash + 8;
    uint32_t index;
    TRY(read_index(target, buckets, hash % bucket_count, &index));
    for (uint32_t step = 0; index && step < MAX_HASH_CHAIN; step++) {
        ompd_rc_t rc = match_symbol(target, module, index, query, symbol);
        if (rc != ompd_rc_unavailable)
            return rc;
        TRY(read_index(target, buckets + 4 * (uint64_t)bucket_count, index, &index));
    }
    return ompd_rc_unavailable;
}

ompd_rc_t module_symbol_version(const struct target *target, const struct loaded_module *module,
                                const char *name, int version, struct range *symbol)
{
    struct export_query query = {name, version};
    if (strlen(name) >= MAX_SYMBOL_NAME - 1)
        return ompd_rc_bad_input;
    if (module->hash_header[0] == 0)
        return ompd_rc_unavailable;
    return module->gnu_hash ? search_gnu_hash(target, module, &query, symbol)
                            : search_sysv_hash(target, module, &query, symbol);
}

ompd_rc_t module_symbol(const struct target *target, const struct loaded_module *module,
                        const char *name, struct range *symbol)
{
    return module_symbol_version(target, module, name, 0, symbol);
}

static ompd_rc_t read_import(const struct target *target, const struct loaded_module *module,
                             uint64_t index, Elf64_Rela *relocation)
{
    return target_read(target, module->imports + index * sizeof *relocation, sizeof *relocation,
                       relocation);
}

/* The relocations follow the slots' order, but those of indirect functions are moved last. */
static ompd_rc_t find_import(const struct target *target, const struct loaded_module *module,
                             uint64_t slot, Elf64_Rela *relocation)
{
    uint64_t count = module->imports_size / sizeof *relocation;
    uint64_t index = (slot - module->import_slots) / sizeof slot - RESERVED_SLOTS;
    if (index >= count + MAX_MOVED_IMPORTS)
        return ompd_rc_unavailable;
    for (uint64_t step = 0; step <= index && step <= MAX_MOVED_IMPORTS; step++) {
        if (index - step >= count)
            continue;
        TRY(read_import(target, module, index - step, relocation));
        if (module->bias + relocation->r_offset == slot)
            return ompd_rc_ok;
    }
    return ompd_rc_unavailable;
}

ompd_rc_t module_import(const struct target *target, const struct loaded_module *module,
                        uint64_t slot, size_t size, char *name)
{
    Elf64_Rela relocation;
    Elf64_Sym symbol;
    TRY(find_import(target, module, slot, &relocation));
    TRY(target_read(target, module->symbols + ELF64_R_SYM(relocation.r_info) * sizeof symbol,
                    sizeof symbol, &symbol));
    return target_read_string(target, module->strings + symbol.st_name, size, name);
}

struct range module_import_slots(const struct loaded_module *module)
{
    uint64_t first = module->import_slots + 8 * (uint64_t)RESERVED_SLOTS;
    return (struct range){first, first + module->imports_size / sizeof(Elf64_Rela) * 8};
}

void module_path(const struct target *target, const struct loaded_module *module,
                 char path[MAX_STRING])
{
    if (!module->name ||
        target_read_string(target, module->name, MAX_STRING, path) == ompd_rc_device_read_error)
        path[0] = 0;
}
