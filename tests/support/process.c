#include "process.h"

#include <err.h>
#include <fcntl.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_SYMBOLS = 1 << 16, KEY_SIZE = 512 };

static int memory;

static bool read_process(struct subject *subject, uint64_t address, size_t size, void *buffer)
{
    (void)subject;
    return pread(memory, buffer, size, (off_t)address) == (ssize_t)size;
}

static bool lookup(struct subject *subject, const char *name, int lwp, uint64_t *address)
{
    (void)subject;
    char key[KEY_SIZE];
    snprintf(key, sizeof key, "%s %d", name, lwp);
    const ENTRY *found = hsearch((ENTRY){key, NULL}, FIND);
    *address = found ? (uintptr_t)found->data : 0;
    return found;
}

struct subject *open_process(const char *pid)
{
    static struct subject subject = {.read = read_process, .lookup = lookup};
    char line[KEY_SIZE];
    snprintf(line, sizeof line, "/proc/%s/mem", pid);
    if ((memory = open(line, O_RDONLY)) < 0 || !hcreate(MAX_SYMBOLS))
        err(1, "%s", line);
    for (char *space; fgets(line, sizeof line, stdin) && (space = strrchr(line, ' '));) {
        *space = 0;
        if (strncmp(line, "thread ", strlen("thread ")) == 0)
            subject.lwps[subject.lwp_count++] = (int)strtol(strchr(line, ' '), NULL, 10);
        else
            hsearch((ENTRY){strdup(line), (void *)strtoull(space + 1, NULL, 0)}, ENTER);
    }
    return &subject;
}
