/* Lets go of the programs that cannot work while they are traced. */
#include "inspect/run/run.h"

#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/uio.h>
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

/* The name that the process has given to exec, or 0. */
static uint64_t executed_path(int pid)
{
    char text[PAGE];
    size_t size = proc_read(pid, "auxv", text);
    for (size_t at = 0; at + sizeof(Elf64_auxv_t) <= size; at += sizeof(Elf64_auxv_t)) {
        Elf64_auxv_t entry;
        memcpy(&entry, text + at, sizeof entry);
        if (entry.a_type == AT_EXECFN)
            return entry.a_un.a_val;
    }
    return 0;
}

/* A new program's stack has the count of arguments, the arguments, a null, then the environment. */
static uint64_t environment_above(int pid, uint64_t sp)
{
    uint64_t count = (uint64_t)ptrace(PTRACE_PEEKDATA, pid, sp, NULL);
    return sp + (count + 2) * sizeof count;
}

/* Puts a call of execve where the process will start, and its arguments into the registers. */
static bool plant_exec(int pid, uint64_t path, struct user_regs_struct *registers)
{
#ifdef __x86_64__
    /* mov $SYS_execve, %eax; syscall; hlt */
    static const uint64_t code = 0xf4050f0000003bb8;
    registers->rdi = path;
    registers->rsi = registers->rsp + sizeof(uint64_t);
    registers->rdx = environment_above(pid, registers->rsp);
    return ptrace(PTRACE_POKETEXT, pid, registers->rip, code) == 0;
#else
    /* mov x0, x3; mov x8, #SYS_execve; svc #0; brk #0 */
    static const uint64_t code[] = {0xd2801ba8aa0303e0, 0xd4200000d4000001};
    /* The first exec has yet to put its result in x0. */
    registers->regs[3] = path;
    registers->regs[1] = registers->sp + sizeof(uint64_t);
    registers->regs[2] = environment_above(pid, registers->sp);
    return ptrace(PTRACE_POKETEXT, pid, registers->pc + sizeof *code, code[1]) == 0 &&
           ptrace(PTRACE_POKETEXT, pid, registers->pc, code[0]) == 0;
#endif
}

/* Makes the process, which has run nothing of its new program yet, call exec once more. */
static void repeat_exec(int pid)
{
    struct user_regs_struct registers;
    struct iovec set = {&registers, sizeof registers};
    uint64_t path = executed_path(pid);
    /* The registers of a 32-bit program take less room. */
    if (!path || ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &set) != 0 ||
        set.iov_len != sizeof registers)
        return;
    if (plant_exec(pid, path, &registers))
        ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, &set);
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
