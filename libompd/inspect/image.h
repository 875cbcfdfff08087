/* A stopped process as the inspector has it, from a core or from the kernel. */
#ifndef INSPECT_IMAGE_H
#define INSPECT_IMAGE_H

#include "base/arena.h"
#include "ompd-report.h"

#include <elfutils/libdwfl.h>

enum { PAGE = 4096, DWARF_REGISTERS = 32, KERNEL_REGISTERS = 34 };

/* By DWARF number. */
struct registers {
    uint32_t known;
    uint64_t pc, values[DWARF_REGISTERS];
};

struct image_thread {
    int lwp;
    struct registers registers; /* none are known if it could not be stopped */
    VECTOR(ompdr_frame_t) frames;
    VECTOR(struct saved_registers) saved; /* for each frame */
};

struct mapping {
    uint64_t start, end, offset;
    const char *path;
};

struct image_module {
    uint64_t start, end, bias;
    const char *path;       /* as the process had it */
    const char *found_path; /* of the file that matches it, or null */
    Elf *elf;               /* null without such a file */
    Dwfl_Module *module;
    bool units_read;
    VECTOR(struct unit_range) units;
};

/* What the user has said of where files are. */
struct search_paths {
    const char *executable, *sysroot;
};

enum presence { PRESENT, NOT_DUMPED, LOST };

struct image {
    struct arena arena;
    ompdr_stop_t stop;
    int machine;
    int memory;            /* the core, or the kernel's file of the process's memory */
    const char *core_path; /* null for a live process */
    int live_lwp;          /* one of its threads, whose files in /proc are read */
    VECTOR(struct segment) segments;
    VECTOR(struct image_thread *) threads;
    VECTOR(struct mapping) mappings;
    uint64_t program_headers, interpreter, vdso; /* from the auxiliary vector */
    VECTOR(struct image_module *) modules;
    struct image_module *executable;
    VECTOR(const char *) problems;

    Dwfl *dwfl;
    Dwfl_Callbacks callbacks;
    char *debug_path;
    struct table threads_by_lwp;
    struct {
        uint64_t address;
        char bytes[PAGE];
    } stack_page;
};

/* Whatever fails returns a sentence with the cause and a remedy, and otherwise null. */

#define PROBLEM(image, ...) \
    PUSH(&(image)->arena, (image)->problems, arena_printf(&(image)->arena, __VA_ARGS__))

/* image.c */
struct image_thread *image_add_thread(struct image *image, int lwp);
void image_read_auxv(struct image *image, const void *vector, size_t size);
/* Only what the process or the core itself holds. */
bool image_read_own(const struct image *image, uint64_t address, size_t size, void *buffer);
bool image_read(const struct image *image, uint64_t address, size_t size, void *buffer);
/* Puts the threads in order, and numbers them. */
void image_list_threads(struct image *image);
ompdr_host_t image_host(struct image *image);
void image_close(struct image *image);

/* unpack.c */
typedef void (*chunk_handler)(void *data, const char *bytes, size_t size);
/* Passes on the contents of a file, compressed or not. "-" is the standard input. */
const char *unpack(struct arena *arena, const char *path, chunk_handler handle, void *data);

/* core.c */
const char *core_open(struct image *image, const char *path);
/* Reads up to `*size` bytes, and says how many have the same presence. */
enum presence core_read(const struct image *image, uint64_t address, size_t *size, void *buffer);

/* live.c: calls `examine` while the process is stopped. */
const char *live_examine(struct image *image, int pid,
                         void (*examine)(struct image *image, void *data), void *data);

/* modules.c */
void modules_open(struct image *image, const struct search_paths *paths);
struct image_module *module_holding(const struct image *image, uint64_t address);
/* Reads from a module's file. Its writable data counts only if the process has not changed it. */
bool module_read(const struct image *image, uint64_t address, size_t *size, bool unchanged,
                 void *buffer);

/* symbols.c */
bool symbols_lookup(void *data, int lwp, const char *name, uint64_t *address);
const char *symbols_name(void *data, uint64_t address, uint64_t *start);
size_t symbols_locate(void *data, uint64_t address, bool opening,
                      const ompdr_location_t **locations);

/* unwind.c */
void unwind_prepare(struct image *image);
size_t unwind_frames(void *data, int lwp, const ompdr_frame_t **frames);
bool unwind_register(void *data, int lwp, size_t frame, int number, uint64_t *value);

/* cpu.c */
struct cpu_facts {
    int machine, stack_pointer, link_register; /* the last is -1 if calls push the return address */
    uint32_t preserved;
    int pc_slot, register_count;
    uint8_t slots[DWARF_REGISTERS]; /* each register's place in the kernel's set */
};
const struct cpu_facts *cpu_facts(int machine); /* null if it is not supported */
int cpu_native_machine(void);
struct registers cpu_registers(int machine, const uint64_t kernel_set[KERNEL_REGISTERS]);
/* Makes a system call that our stop has cut short start again. True if it changed the set. */
bool cpu_restart_call(uint64_t kernel_set[KERNEL_REGISTERS]);

struct segment {
    uint64_t start, dumped_end, offset;
};

/* The registers that calls preserve, in the order of their numbers. */
struct saved_registers {
    uint32_t known;
    uint64_t values[11];
};

struct unit_range {
    uint64_t low, high;
    struct unit *unit;
};

#endif
