/* Symbols by address and by name. libdwfl finds the table, but would read all of it for each
 * question, so it is indexed here in one pass. */
#include "inspect/files/files.h"

#include <gelf.h>
#include <string.h>

enum { SMALLEST_BUCKET = 4096, HASHED_LENGTH = 32 };

/* Lists of symbols, linked by their numbers. Symbol 0 ends a list. */
struct chains {
    uint32_t *first, *next;
    size_t count;
};

struct large_symbol {
    uint64_t value, size;
    uint32_t number;
};

struct symbol_table {
    Dwfl_Module *handle;
    const Elf64_Sym *symbols;
    uint32_t count;
    uint64_t bias;
    const Elf_Data *names; /* null if only libdwfl has them */

    /* A symbol is in the bucket where it starts, unless it is larger than a bucket. */
    int bucket_shift;
    struct chains by_address, by_name;
    VECTOR(struct large_symbol) large;
};

/* Uses the table where it lies in its file, if it is one section. */
static bool borrow_section(struct symbol_table *table)
{
    GElf_Sym symbol;
    GElf_Addr address;
    Elf *elf = NULL;
    dwfl_module_getsym_info(table->handle, 1, &symbol, &address, NULL, &elf, &table->bias);
    if (gelf_getclass(elf) != ELFCLASS64)
        return false;
    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        if (!header || (header->sh_type != SHT_SYMTAB && header->sh_type != SHT_DYNSYM))
            continue;
        const Elf_Data *data = elf_getdata(section, NULL);
        if (data && data->d_size == table->count * sizeof(Elf64_Sym)) {
            table->symbols = data->d_buf;
            table->names = elf_getdata(elf_getscn(elf, header->sh_link), NULL);
            return true;
        }
    }
    return false;
}

static struct symbol_table *table_of(struct image_module *module)
{
    struct arena *arena = &module->image->modules->arena;
    if (module->symbols)
        return module->symbols;
    struct symbol_table *table = NEW(arena, struct symbol_table, 1);
    module->symbols = table;
    table->handle = module_handle(module);
    int count = table->handle ? dwfl_module_getsymtab(table->handle) : 0;
    table->count = count > 0 ? (uint32_t)count : 0;
    if (table->count && !borrow_section(table)) {
        Elf64_Sym *copies = NEW(arena, Elf64_Sym, table->count);
        for (int i = 1; i < count; i++) {
            GElf_Addr address = 0;
            dwfl_module_getsym_info(table->handle, i, &copies[i], &address, NULL, NULL, NULL);
            copies[i].st_value = address - module->bias;
        }
        table->symbols = copies;
        table->bias = module->bias;
    }
    return table;
}

static const char *name_of(const struct symbol_table *table, uint32_t number)
{
    GElf_Sym symbol;
    GElf_Addr address;
    const Elf_Data *names = table->names;
    const char *text = names ? names->d_buf : NULL;
    if (text && table->symbols[number].st_name < names->d_size && !text[names->d_size - 1])
        return text + table->symbols[number].st_name;
    const char *name =
        dwfl_module_getsym_info(table->handle, (int)number, &symbol, &address, NULL, NULL, NULL);
    return name ? name : "";
}

static struct chains new_chains(struct image_module *module, size_t count)
{
    struct arena *arena = &module->image->modules->arena;
    return (struct chains){NEW(arena, uint32_t, count),
                           NEW(arena, uint32_t, module->symbols->count), count};
}

static void link_symbol(struct chains *chains, size_t chain, uint32_t number)
{
    chains->next[number] = chains->first[chain];
    chains->first[chain] = number;
}

/* C++ names are long, and are never asked for. */
static size_t chain_of_name(const struct chains *chains, const char *name)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < HASHED_LENGTH && name[i]; i++)
        hash = hash * 33 + (unsigned char)name[i];
    return hash % (uint32_t)chains->count;
}

static bool lookup_in(struct image_module *module, const char *name, uint64_t *address)
{
    struct symbol_table *table = table_of(module);
    struct chains *chains = &table->by_name;
    if (!chains->count) {
        *chains = new_chains(module, table->count + 1);
        for (uint32_t i = table->count; i-- > 1;)
            if (table->symbols[i].st_shndx != SHN_UNDEF)
                link_symbol(chains, chain_of_name(chains, name_of(table, i)), i);
    }
    for (uint32_t i = chains->first[chain_of_name(chains, name)]; i; i = chains->next[i]) {
        GElf_Sym symbol;
        if (strcmp(name_of(table, i), name) == 0)
            return dwfl_module_getsym_info(table->handle, (int)i, &symbol, address, NULL, NULL,
                                           NULL);
    }
    return false;
}

/* The library reads exported names by itself. It asks only for the loader's, for those of a static
 * link, and before glibc 2.33 for libpthread's. */
bool symbols_lookup(void *data, int lwp, const char *name, uint64_t *address)
{
    (void)lwp;
    const struct image *image = data;
    struct modules *modules = image->modules;
    for (size_t i = 0; i < modules->list.count; i++) {
        struct image_module *module = &modules->list.items[i];
        bool is_asked_of =
            module->range.start == image->interpreter || strstr(module->path, "/libpthread");
        if (is_asked_of && lookup_in(module, name, address))
            return true;
    }
    return modules->executable && lookup_in(modules->executable, name, address);
}

static bool names_an_address(const Elf64_Sym *symbol)
{
    int type = ELF64_ST_TYPE(symbol->st_info);
    return symbol->st_name && symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
           type != STT_SECTION && type != STT_FILE && type != STT_TLS;
}

static void index_addresses(struct image_module *module, struct symbol_table *table)
{
    uint64_t span = module->range.end - module->range.start;
    table->bucket_shift = __builtin_ctz(SMALLEST_BUCKET);
    while (span >> table->bucket_shift > table->count + 1)
        table->bucket_shift++;
    table->by_address = new_chains(module, (span >> table->bucket_shift) + 1);
    for (uint32_t i = table->count; i-- > 1;) {
        const Elf64_Sym *symbol = &table->symbols[i];
        uint64_t offset = symbol->st_value + table->bias - module->range.start;
        if (offset >= span || !names_an_address(symbol))
            continue;
        if (symbol->st_size >> table->bucket_shift)
            PUSH(&module->image->modules->arena, table->large,
                 (struct large_symbol){symbol->st_value, symbol->st_size, i});
        else
            link_symbol(&table->by_address, offset >> table->bucket_shift, i);
    }
}

static int binding_rank(const Elf64_Sym *symbol)
{
    int binding = ELF64_ST_BIND(symbol->st_info);
    return (binding != STB_LOCAL) + (binding == STB_GLOBAL);
}

/* A symbol with a size beats a label. Then the nearest wins, and then the most public. */
static bool is_better(const Elf64_Sym *one, const Elf64_Sym *other)
{
    if (!one->st_size != !other->st_size)
        return one->st_size;
    if (one->st_value != other->st_value)
        return one->st_value > other->st_value;
    return binding_rank(one) > binding_rank(other);
}

static uint32_t best_in_chain(const struct symbol_table *table, size_t chain, uint64_t address,
                              uint32_t best)
{
    for (uint32_t i = table->by_address.first[chain]; i; i = table->by_address.next[i]) {
        const Elf64_Sym *symbol = &table->symbols[i];
        bool holds = address - table->bias - symbol->st_value < larger(symbol->st_size, 1);
        if (holds && (!best || is_better(symbol, &table->symbols[best])))
            best = i;
    }
    return best;
}

static uint32_t best_large(const struct symbol_table *table, uint64_t address)
{
    uint32_t best = 0;
    for (size_t i = table->large.count; i-- > 0;) {
        const struct large_symbol *each = &table->large.items[i];
        bool holds = address - table->bias - each->value < each->size;
        if (holds && (!best || is_better(&table->symbols[each->number], &table->symbols[best])))
            best = each->number;
    }
    return best;
}

const char *symbols_name(void *image, uint64_t address, uint64_t *start)
{
    struct image_module *module = module_holding(image, address);
    if (!module)
        return NULL;
    struct symbol_table *table = table_of(module);
    if (!table->by_address.count)
        index_addresses(module, table);
    size_t bucket = (address - module->range.start) >> table->bucket_shift;
    uint32_t best = best_in_chain(table, bucket, address, best_large(table, address));
    if (bucket > 0)
        best = best_in_chain(table, bucket - 1, address, best);
    if (!best) {
        *start = nameless_function_start(module, address);
        return NULL;
    }
    *start = table->symbols[best].st_value + table->bias;
    return name_of(table, best);
}
