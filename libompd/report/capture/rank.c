/* The MPI or Slurm rank. Nothing else of the environment leaves this file. */
#include "report/capture/capture.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_VARIABLES = 1 << 14 };

/* Slurm's is last, since it numbers the launcher's daemons when mpirun starts the job. */
static const char *const names[] = {"OMPI_COMM_WORLD_RANK=", "PMIX_RANK=",   "PMI_RANK=",
                                    "MV2_COMM_WORLD_RANK=",  "PALS_RANKID=", "SLURM_PROCID="};

static int parse_rank(const char *text)
{
    char *end;
    long rank = strtol(text, &end, 10);
    return end != text && !*end && rank >= 0 && rank <= INT_MAX ? (int)rank : -1;
}

int read_rank(struct capture *capture)
{
    /* The first stack holds the count of arguments, the arguments, a null, then the environment. */
    uint64_t address, count, variable;
    if (!capture->host.lookup(capture->host.data, 0, "__libc_stack_end", &address) ||
        !memory_word(capture, address, &address) || !memory_word(capture, address, &count))
        return -1;
    address += (count + 2) * sizeof address;
    size_t best = COUNT_OF(names);
    int rank = -1;
    for (size_t i = 0; i < MAX_VARIABLES &&
                       memory_word(capture, address + i * sizeof address, &variable) && variable;
         i++) {
        char text[33] = "";
        for (size_t size = sizeof text - 1; size && !memory_read(capture, variable, size, text);)
            size /= 2;
        for (size_t name = 0; name < best; name++)
            if (strncmp(text, names[name], strlen(names[name])) == 0 &&
                parse_rank(text + strlen(names[name])) >= 0) {
                rank = parse_rank(text + strlen(names[name]));
                best = name;
            }
    }
    return rank;
}
