#include "report/model/mpi.h"

#include <string.h>
#include <strings.h>

static const char *const collectives[] = {"MPI_Allgather",
                                          "MPI_Allgatherv",
                                          "MPI_Allreduce",
                                          "MPI_Alltoall",
                                          "MPI_Alltoallv",
                                          "MPI_Alltoallw",
                                          "MPI_Barrier",
                                          "MPI_Bcast",
                                          "MPI_Exscan",
                                          "MPI_Gather",
                                          "MPI_Gatherv",
                                          "MPI_Reduce",
                                          "MPI_Reduce_scatter",
                                          "MPI_Reduce_scatter_block",
                                          "MPI_Scan",
                                          "MPI_Scatter",
                                          "MPI_Scatterv",
                                          "MPI_Neighbor_allgather",
                                          "MPI_Neighbor_allgatherv",
                                          "MPI_Neighbor_alltoall",
                                          "MPI_Neighbor_alltoallv",
                                          "MPI_Neighbor_alltoallw",
                                          "MPI_Init",
                                          "MPI_Init_thread",
                                          "MPI_Finalize",
                                          "MPI_Cart_create",
                                          "MPI_Cart_sub",
                                          "MPI_Graph_create",
                                          "MPI_Dist_graph_create",
                                          "MPI_Dist_graph_create_adjacent",
                                          "MPI_Comm_accept",
                                          "MPI_Comm_connect",
                                          "MPI_Comm_create",
                                          "MPI_Comm_create_group",
                                          "MPI_Comm_disconnect",
                                          "MPI_Comm_dup",
                                          "MPI_Comm_dup_with_info",
                                          "MPI_Comm_free",
                                          "MPI_Comm_spawn",
                                          "MPI_Comm_spawn_multiple",
                                          "MPI_Comm_split",
                                          "MPI_Comm_split_type",
                                          "MPI_Intercomm_create",
                                          "MPI_Intercomm_merge",
                                          "MPI_File_close",
                                          "MPI_File_open",
                                          "MPI_File_read_all",
                                          "MPI_File_read_at_all",
                                          "MPI_File_read_ordered",
                                          "MPI_File_set_size",
                                          "MPI_File_set_view",
                                          "MPI_File_sync",
                                          "MPI_File_write_all",
                                          "MPI_File_write_at_all",
                                          "MPI_File_write_ordered",
                                          "MPI_Win_allocate",
                                          "MPI_Win_allocate_shared",
                                          "MPI_Win_create",
                                          "MPI_Win_create_dynamic",
                                          "MPI_Win_fence",
                                          "MPI_Win_free",
                                          NULL};

static const char *const messages[] = {"MPI_Bsend",
                                       "MPI_Buffer_detach",
                                       "MPI_Mprobe",
                                       "MPI_Mrecv",
                                       "MPI_Probe",
                                       "MPI_Recv",
                                       "MPI_Rsend",
                                       "MPI_Send",
                                       "MPI_Sendrecv",
                                       "MPI_Sendrecv_replace",
                                       "MPI_Ssend",
                                       "MPI_Wait",
                                       "MPI_Waitall",
                                       "MPI_Waitany",
                                       "MPI_Waitsome",
                                       "MPI_Win_complete",
                                       "MPI_Win_flush",
                                       "MPI_Win_flush_all",
                                       "MPI_Win_lock",
                                       "MPI_Win_lock_all",
                                       "MPI_Win_start",
                                       "MPI_Win_unlock",
                                       "MPI_Win_unlock_all",
                                       "MPI_Win_wait",
                                       NULL};

static const char *const polls[] = {
    "MPI_Improbe", "MPI_Iprobe",  "MPI_Parrived", "MPI_Request_get_status", "MPI_Test",
    "MPI_Testall", "MPI_Testany", "MPI_Testsome", "MPI_Win_test",           NULL};

static const char *const others[] = {"MPI_Abort",      "MPI_File_read",     "MPI_File_read_at",
                                     "MPI_File_write", "MPI_File_write_at", NULL};

static const char *const *const routines[] = {[MPI_ROLE_OTHER] = others,
                                              [MPI_ROLE_COLLECTIVE] = collectives,
                                              [MPI_ROLE_MESSAGE] = messages,
                                              [MPI_ROLE_POLL] = polls};

/* Open MPI's Fortran bindings are aliases of ompi_NAME_f, and its MPI_Finalize jumps to
 * ompi_mpi_finalize. */
static const char *without_prefix(const char *symbol)
{
    static const char *const prefixes[] = {"mpi_", "pmpi_", "pmpir_", "ompi_mpi_", "ompi_"};
    for (size_t i = 0; symbol && i < COUNT_OF(prefixes); i++)
        if (strncasecmp(symbol, prefixes[i], strlen(prefixes[i])) == 0)
            return symbol + strlen(prefixes[i]);
    return NULL;
}

/* These mark a language binding, or the form that takes large counts. */
static bool is_binding_suffix(const char *suffix)
{
    static const char *const suffixes[] = {
        "", "_", "__", "_c", "_f", "_f08", "_f08_", "_f08ts_", "_f08_large_", "_f08ts_large_"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (strcmp(suffix, suffixes[i]) == 0)
            return true;
    return false;
}

static const char *find_routine(const char *symbol, enum mpi_role *role)
{
    const char *stem = without_prefix(symbol);
    for (*role = MPI_ROLE_OTHER; stem && *role < COUNT_OF(routines); ++*role)
        for (const char *const *routine = routines[*role]; *routine; routine++) {
            const char *wanted = *routine + strlen("MPI_");
            if (strncasecmp(stem, wanted, strlen(wanted)) == 0 &&
                is_binding_suffix(stem + strlen(wanted)))
                return *routine;
        }
    *role = MPI_ROLE_OTHER;
    return NULL;
}

const char *mpi_routine_named(const char *symbol)
{
    enum mpi_role role;
    return find_routine(symbol, &role);
}

enum mpi_role mpi_role_of(const char *routine)
{
    enum mpi_role role;
    find_routine(routine, &role);
    return role;
}

void infer_mpi_wait_from_names(struct thread *thread)
{
    for (size_t i = thread->frames.count; i-- > 0 && !thread->wait.kind;) {
        const struct place *place = thread->frames.items[i].place;
        const char *routine =
            mpi_routine_named(place->locations.items[place->locations.count - 1].function);
        if (routine && place->module && !place->module->is_executable)
            thread->wait = mpi_wait(routine, i + 1);
    }
}
