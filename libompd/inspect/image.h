/* A process at one moment, as the inspector has it from a core or from the kernel.
 *
 * core/ and live/ supply its threads and memory, files/ knows the files of its modules, and
 * stack/ unwinds. A function that can fail returns a sentence with the cause and a remedy, and
 * otherwise null. */
#ifndef INSPECT_IMAGE_H
#define INSPECT_IMAGE_H

#include "arch/cpu.h"
#include "base/arena.h"
#include "ompd-report.h"
#include "unpack/unpack.h"

#include <elfutils/libdwfl.h>

enum { PAGE = 4096, KERNEL_REGISTERS = 34, CACHED_PAGES = 16 };

/* By DWARF number. */
struct registers {
    uint32_t known;
    uint64_t pc, values[CPU_REGISTERS];
};

static inline bool register_is_known(const struct registers *registers, int number)
{
    return number >= 0 && number < CPU_REGISTERS && (registers->known >> number & 1);
}

static inline void register_set(struct registers *registers, int number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= 1U << number;
}

struct image_thread {
    int lwp;
    struct registers registers;
    ompdr_thread_facts_t facts;
    VECTOR(ompdr_frame_t) frames;
    VECTOR(struct saved_registers) saved; /* for each frame */
};

/* What is kept in order of addresses starts with one of these. */
struct range {
    uint64_t start, end;
};

struct mapping {
    struct range range;
    uint64_t offset;
    const char *path; /* null if no file is mapped */
    bool is_writable; /* only known of a live process */
};

/* What the user has said of where files are. */
struct search_paths {
    const char *executable, *sysroot;
    const char *debuginfod_urls; /* null if no server may be asked */
};

/* A debug file from debuginfod. */
struct fetched_file {
    const char *build_id, *path;
    const char *shared_path; /* of the part that dwz has moved out, or null */
};

/* All that a later look at a live process replaces. */
struct moment {
    struct arena arena;
    VECTOR(struct image_thread *) threads;
    struct table threads_by_lwp;
    VECTOR(const char *) problems;
    uint64_t cached_addresses[CACHED_PAGES];
};

struct image {
    struct arena arena;
    const struct cpu *cpu;
    struct search_paths paths;
    ompdr_stop_t stop;
    VECTOR(const char *) problems;

    /* One of these two is null. */
    struct core *core;
    struct live *live;

    VECTOR(struct mapping) mappings;
    VECTOR(struct range) code;                   /* the memory that may be executed */
    uint64_t program_headers, interpreter, vdso; /* from the auxiliary vector */

    VECTOR(struct fetched_file) fetched;
    struct modules *modules;
    struct moment now;
    char cached_pages[CACHED_PAGES][PAGE];
};

#define PROBLEM(owner, ...) \
    PUSH(&(owner)->arena, (owner)->problems, arena_printf(&(owner)->arena, __VA_ARGS__))

/* The item of a vector whose range holds an address, or null. */
#define HOLDING(vector, address)                                               \
    ((__typeof__((vector).items))range_holding((vector).items, (vector).count, \
                                               sizeof *(vector).items, address))

static inline uint64_t smaller(uint64_t one, uint64_t other)
{
    return one < other ? one : other;
}

static inline uint64_t larger(uint64_t one, uint64_t other)
{
    return one > other ? one : other;
}

/* image.c */
void *range_holding(const void *items, size_t count, size_t item_size, uint64_t address);
/* For qsort. */
int range_compare(const void *first, const void *second);
void image_forget_moment(struct image *image);
struct image_thread *image_add_thread(struct image *image, int lwp);
struct image_thread *image_thread(const struct image *image, int lwp);
void image_set_registers(const struct image *image, struct image_thread *thread,
                         const uint64_t kernel_set[KERNEL_REGISTERS]);
void image_read_auxv(struct image *image, const void *vector, size_t size);
/* Only what the process or the core itself holds. A live process is read as it is now. */
bool image_read_own(struct image *image, uint64_t address, size_t size, void *buffer);
/* The memory of the moment. The modules' files supply what a core lacks. */
bool image_read(struct image *image, uint64_t address, size_t size, void *buffer);
/* The same, for the many small reads of unwinding. */
bool image_read_cached(struct image *image, uint64_t address, size_t size, void *buffer);
/* Where the mapping that holds `address` ends, or 0. */
uint64_t image_mapping_end(const struct image *image, uint64_t address);
/* Puts the threads in order, and numbers them. */
void image_list_threads(struct image *image);
void image_close(struct image *image);

/* unpack.c */
/* Passes on the contents of a file, compressed or not. "-" is the standard input. */
const char *unpack(struct arena *arena, const char *path, chunk_handler handle, void *data);

#endif
