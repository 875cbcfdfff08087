#include "inspect/family.h"

#include "inspect/live/live.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Wrapper scripts may lie between a rank and its launcher. */
enum { MAX_GENERATIONS = 8 };

struct relative {
    int pid;
    struct relative *parent;
    VECTOR(struct relative *) children;
};

static struct relative *relative_of(struct families *families, int pid)
{
    struct relative **slot =
        (struct relative **)table_at(&families->arena, &families->relatives, (uint64_t)pid);
    if (!*slot) {
        *slot = NEW(&families->arena, struct relative, 1);
        (*slot)->pid = pid;
    }
    return *slot;
}

/* The line is "PID (NAME) STATE PARENT ...", and the name may hold anything. */
static void add_process(struct families *families, int pid)
{
    char text[PAGE];
    proc_read(pid, "stat", text);
    const char *name_end = strrchr(text, ')');
    if (!name_end || strlen(name_end) < sizeof ") S")
        return;
    struct relative *child = relative_of(families, pid);
    child->parent = relative_of(families, (int)strtol(name_end + strlen(") S"), NULL, 10));
    PUSH(&families->arena, child->parent->children, child);
}

/* Not every kernel lists the children of a process, so all processes are asked for their parents.
 */
void families_read(struct families *families)
{
    DIR *folder = families->relatives.count ? NULL : opendir("/proc");
    if (!folder)
        return;
    for (const struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        int pid = (int)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && pid != getpid())
            add_process(families, pid);
    }
    closedir(folder);
}

bool maps_runtime(int pid)
{
    /* Python's wheels add a hash to the name of the runtime that they bring. */
    static const char *const patterns[] = {"libgomp[.-]*",  "libomp[.]so*",  "libomp-[0-9a-f]*",
                                           "libiomp5[.-]*", "libnvomp[.-]*", "libcraymp[.-]*"};
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    FILE *file = fopen(path, "re");
    char *line = NULL;
    size_t capacity = 0;
    bool is_found = false;
    while (file && !is_found && getline(&line, &capacity, file) > 0)
        for (size_t i = 0; i < COUNT_OF(patterns); i++)
            is_found |= fnmatch(patterns[i], basename(line), 0) == 0;
    free(line);
    if (file)
        fclose(file);
    return is_found;
}

static bool defines_runtime(Elf *elf, Elf_Scn *section)
{
    GElf_Shdr header;
    GElf_Sym symbol;
    if (!gelf_getshdr(section, &header) || header.sh_type != SHT_SYMTAB)
        return false;
    Elf_Data *symbols = elf_getdata(section, NULL);
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        const char *name =
            symbol.st_shndx == SHN_UNDEF ? NULL : elf_strptr(elf, header.sh_link, symbol.st_name);
        if (name && (strcmp(name, "gomp_team_start") == 0 || strcmp(name, "__kmp_fork_call") == 0))
            return true;
    }
    return false;
}

static bool links_runtime(struct arena *arena, int pid)
{
    int file = open(arena_printf(arena, "/proc/%d/exe", pid), O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
    Elf_Scn *section = elf_nextscn(elf, NULL);
    while (section && !defines_runtime(elf, section))
        section = elf_nextscn(elf, section);
    bool is_found = section;
    elf_end(elf);
    close(file);
    return is_found;
}

number_list openmp_descendants(struct families *families, int pid)
{
    struct arena *arena = &families->arena;
    VECTOR(struct relative *) family = {0};
    number_list found = {0};
    families_read(families);
    PUSH(arena, family, relative_of(families, pid));
    EACH (member, family)
        EACH (child, member->children) {
            /* A pid that was reused while the list was read could lead round in a circle. */
            if (child->pid == pid)
                continue;
            PUSH(arena, family, child);
            if (maps_runtime(child->pid) || links_runtime(arena, child->pid))
                PUSH(arena, found, child->pid);
        }
    sort_numbers(&found);
    return found;
}

/* MPICH's launcher gives its ranks no name for their job. But its helper on each node is told the
 * address of the one mpiexec that they all work for. */
static const char *hydra_address(struct arena *arena, int pid)
{
    static const char option[] = "--control-port";
    char words[PAGE];
    size_t size = proc_read(pid, "cmdline", words);
    const char *found = memmem(words, size, option, sizeof option);
    if (!found || strcmp(basename(words), "hydra_pmi_proxy") != 0)
        return NULL;
    return arena_printf(arena, "%s", found + sizeof option);
}

void describe_family(struct families *families, int pid, ompdr_t *report)
{
    number_list children = openmp_descendants(families, pid);
    const char *launcher = NULL;
    const struct relative *ancestor = relative_of(families, pid)->parent;
    for (int i = 0; i < MAX_GENERATIONS && ancestor && !launcher; i++, ancestor = ancestor->parent)
        launcher = hydra_address(&families->arena, ancestor->pid);
    ompdr_set_family(report, children.items, children.count, launcher);
}
