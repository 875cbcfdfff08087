/* Lets go of the programs that cannot work while they are traced. */
#include "inspect/run/run.h"

#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/user.h>
#include <sys/xattr.h>
#include <unistd.h>

/* A process has one tracer at most, so these could not trace their children. */
static bool is_debugger(const char *link)
{
    static const char *const names[] = {"gdb",    "gdb-multiarch", "gdbserver", "cuda-gdb",
                                        "rocgdb", "lldb-server",   "strace",    "ltrace",
                                        "rr",     "ompd-inspect"};
    char path[PATH_MAX] = "";
    if (readlink(link, path, sizeof path - 1) < 0)
        return false;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(basename(path), names[i]) == 0)
            return true;
    return false;
}

static bool names_leak_checker(const Elf_Data *names)
{
    static const char *const marks[] = {"__asan_init", "__lsan_init", "liblsan.so"};
    for (size_t i = 0; names && names->d_buf && i < COUNT_OF(marks); i++)
        if (memmem(names->d_buf, names->d_size, marks[i], strlen(marks[i])))
            return true;
    return false;
}

/* LeakSanitizer traces its own process at exit, and fails the program if it cannot. */
static bool checks_leaks(const char *link)
{
    int file = open(link, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    Elf *elf = elf_begin(file, ELF_C_READ_MMAP, NULL);
    bool does = false;
    for (Elf_Scn *section = elf_nextscn(elf, NULL); section; section = elf_nextscn(elf, section)) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_type == SHT_DYNSYM)
            does = names_leak_checker(elf_rawdata(elf_getscn(elf, header.sh_link), NULL));
    }
    elf_end(elf);
    close(file);
    return does;
}

/* The kernel withholds a program's privileges if its tracer has none. */
static bool has_lost_privileges(const char *link)
{
    struct stat file;
    if (geteuid() == 0 || stat(link, &file) != 0)
        return false;
    return ((file.st_mode & S_ISUID) && file.st_uid != geteuid()) ||
           ((file.st_mode & S_ISGID) && file.st_gid != getegid()) ||
           getxattr(link, "security.capability", NULL, 0) > 0;
}

/* Makes the process, which has run nothing of its new program yet, call exec once more. */
static void repeat_exec(int pid)
{
#ifdef __x86_64__
    /* mov $SYS_execve, %eax; syscall; hlt */
    static const uint64_t call_execve = 0xf4050f0000003bb8;
    char text[PAGE];
    uint64_t path = 0;
    size_t size = proc_read(pid, "auxv", text);
    for (size_t at = 0; at + sizeof(Elf64_auxv_t) <= size; at += sizeof(Elf64_auxv_t)) {
        Elf64_auxv_t entry;
        memcpy(&entry, text + at, sizeof entry);
        if (entry.a_type == AT_EXECFN)
            path = entry.a_un.a_val;
    }
    struct user_regs_struct registers;
    if (!path || ptrace(PTRACE_GETREGS, pid, NULL, &registers) != 0)
        return;
    /* The stack holds the count of arguments, the arguments, a null, then the environment. */
    uint64_t count = (uint64_t)ptrace(PTRACE_PEEKDATA, pid, registers.rsp, NULL);
    registers.rdi = path;
    registers.rsi = registers.rsp + sizeof count;
    registers.rdx = registers.rsi + (count + 1) * sizeof count;
    if (ptrace(PTRACE_POKETEXT, pid, registers.rip, call_execve) == 0)
        ptrace(PTRACE_SETREGS, pid, NULL, &registers);
#else
    (void)pid;
#endif
}

bool release_if_tracing_harms(int pid)
{
    char link[64];
    snprintf(link, sizeof link, "/proc/%d/exe", pid);
    if (has_lost_privileges(link))
        repeat_exec(pid);
    else if (!is_debugger(link) && !checks_leaks(link))
        return false;
    return ptrace(PTRACE_DETACH, pid, NULL, NULL) == 0;
}
