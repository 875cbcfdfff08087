/* A worker overflows its stack under the handlers that MPI_Init installs. */
#include <mpi.h>
#include <omp.h>

__attribute__((noinline)) static void use_large_array(void)
{
    volatile char buffer[25 << 20];
    for (unsigned i = 0; i < sizeof buffer; i += 1024)
        buffer[i] = 1;
}

int main(int count, char **arguments)
{
    MPI_Init(&count, &arguments);
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1)
        use_large_array();
    return MPI_Finalize();
}
