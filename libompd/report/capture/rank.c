/* The MPI or Slurm rank, and its job. Nothing else of the environment leaves this file. */
#include "report/capture/capture.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_VARIABLES = 1 << 14, MAX_LENGTH = 128 };

enum fact { RANK, SIZE, JOB, STEP, FACT_COUNT };

/* For each fact, the first that is set counts. Slurm's are last, since they are about the
 * launcher's daemons when mpirun starts the job. */
static const struct variable {
    const char *prefix;
    enum fact fact;
} variables[] = {
    {"OMPI_COMM_WORLD_RANK=", RANK},
    {"PMIX_RANK=", RANK},
    {"PMI_RANK=", RANK},
    {"MV2_COMM_WORLD_RANK=", RANK},
    {"PALS_RANKID=", RANK},
    {"SLURM_PROCID=", RANK},
    {"OMPI_COMM_WORLD_SIZE=", SIZE},
    {"PMI_SIZE=", SIZE},
    {"MV2_COMM_WORLD_SIZE=", SIZE},
    {"SLURM_STEP_NUM_TASKS=", SIZE},
    {"PMIX_NAMESPACE=", JOB},
    {"OMPI_MCA_ess_base_jobid=", JOB},
    {"PALS_APID=", JOB},
    {"SLURM_JOB_ID=", JOB},
    {"SLURM_STEP_ID=", STEP},
};

struct value {
    const struct variable *variable; /* null if none is set */
    char text[MAX_LENGTH];
};

static int parse_number(const char *text)
{
    char *end;
    long number = strtol(text, &end, 10);
    return end != text && !*end && number >= 0 && number <= INT_MAX ? (int)number : -1;
}

static void note_variable(const char *entry, struct value values[FACT_COUNT])
{
    for (const struct variable *known = variables; known < variables + COUNT_OF(variables);
         known++) {
        struct value *value = &values[known->fact];
        if (*entry != *known->prefix || strncmp(entry, known->prefix, strlen(known->prefix)) != 0)
            continue;
        const char *text = entry + strlen(known->prefix);
        bool is_valid = known->fact == JOB || parse_number(text) >= 0;
        if (is_valid && (!value->variable || known < value->variable)) {
            value->variable = known;
            snprintf(value->text, sizeof value->text, "%s", text);
        }
    }
}

static void read_environment(struct capture *capture, struct value values[FACT_COUNT])
{
    /* The first stack holds the count of arguments, the arguments, a null, then the environment. */
    uint64_t address, count, entry;
    if (!capture->host.lookup(capture->host.data, 0, "__libc_stack_end", &address) ||
        !memory_word(capture, address, &address) || !memory_word(capture, address, &count))
        return;
    address += (count + 2) * sizeof address;
    for (size_t i = 0;
         i < MAX_VARIABLES && memory_word(capture, address + i * sizeof address, &entry) && entry;
         i++) {
        char text[MAX_LENGTH + 1] = "";
        /* The last entries lie near the end of the stack. */
        for (size_t size = MAX_LENGTH; size && !memory_read(capture, entry, size, text);)
            size -= sizeof entry;
        note_variable(text, values);
    }
}

const char *launch_id(struct arena *arena, uint64_t hash)
{
    return arena_printf(arena, "%016" PRIx64, hash);
}

static bool is_slurms(const struct value *value)
{
    return value->variable && strncmp(value->variable->prefix, "SLURM_", strlen("SLURM_")) == 0;
}

void read_rank(struct capture *capture)
{
    struct snapshot *snapshot = capture->snapshot;
    struct value values[FACT_COUNT] = {0};
    read_environment(capture, values);
    snapshot->process.rank = parse_number(values[RANK].text);
    if (snapshot->process.rank < 0)
        return;
    int size = parse_number(values[SIZE].text);
    snapshot->launch.size = size > snapshot->process.rank ? size : 0;
    /* mpirun's own node is in no step of Slurm's, while the other nodes of its job are. */
    const char *step = is_slurms(&values[JOB]) ? values[STEP].text : "";
    if (values[JOB].variable)
        snapshot->launch.id =
            launch_id(ARENA(capture), hash_text(hash_text(0, values[JOB].text), step));
}
