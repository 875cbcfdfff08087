/* A program may test a weak reference to learn whether it has a runtime, or a tool. The loader has
 * bound such references to the agent's wrappers. Where nothing lies behind a wrapper, this makes
 * the reference null, as it would have been. */
#include "agent/agent.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const ElfW(Phdr) *
    segment_at(const struct dl_phdr_info *info, ElfW(Word) type, uintptr_t address)
{
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type == type &&
            address - (info->dlpi_addr + segment->p_vaddr) < segment->p_memsz)
            return segment;
    }
    return NULL;
}

static void clear_slot(const struct dl_phdr_info *info, void *slot)
{
    const ElfW(Phdr) *loaded = segment_at(info, PT_LOAD, (uintptr_t)slot);
    if (!loaded || !(loaded->p_flags & PF_W))
        return;
    /* The loader has made each page read-only that ends inside the RELRO segment. */
    uintptr_t page_size = (uintptr_t)getpagesize();
    uintptr_t page = (uintptr_t)slot & ~(page_size - 1);
    bool is_read_only = segment_at(info, PT_GNU_RELRO, page + page_size - 1);
    if (is_read_only && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE) != 0)
        return;
    memset(slot, 0, sizeof(uintptr_t));
    if (is_read_only)
        mprotect((void *)page, page_size, PROT_READ);
}

static void check_import(const struct module_import *import, void *info)
{
    loaded_module agent = agent_module();
    if (!import->is_weak || import->address < agent->l_addr ||
        import->address >= end_of_code(agent))
        return;
    bool is_for_debuggers = strncmp(import->name, "ompd", strlen("ompd")) == 0;
    if (!is_for_debuggers && !next_definition(first_module(), import->name))
        clear_slot(info, import->slot);
}

static int check_module(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)size, (void)unused;
    for (loaded_module module = first_module(); module; module = module->l_next)
        if (module->l_addr == info->dlpi_addr && module != agent_module())
            each_import(module, check_import, info);
    return 0;
}

void clear_weak_references(void)
{
    dl_iterate_phdr(check_module, NULL);
}
