! One wrapper of MPI_Allreduce that two callers reach, or with an argument a receive that never ends.
module sums
  use mpi
  implicit none
contains
  subroutine add_up(total, communicator)
    double precision :: total
    integer :: communicator, error
    call mpi_allreduce(mpi_in_place, total, 1, mpi_double_precision, mpi_sum, communicator, error)
  end subroutine

  subroutine sum_forces(total, communicator)
    double precision :: total
    integer :: communicator
    call add_up(total, communicator)
    total = total * 2
  end subroutine

  subroutine sum_energy(total, communicator)
    double precision :: total
    integer :: communicator
    call add_up(total, communicator)
    total = total * 3
  end subroutine
end module

program job
  use sums
  implicit none
  integer :: rank, other, error, status(mpi_status_size)
  double precision :: total

  call alarm(120, 0)
  call mpi_init(error)
  call mpi_comm_rank(mpi_comm_world, rank, error)
  call mpi_comm_dup(mpi_comm_world, other, error)
  total = 0
  !$omp parallel num_threads(2) reduction(+:total)
  total = total + 1
  !$omp end parallel
  print '(a,i0,a)', '{"ready":', getpid(), '}'
  flush (6)
  if (rank == 2 .and. command_argument_count() > 0) then
    call mpi_recv(total, 1, mpi_double_precision, 1, 99, mpi_comm_world, status, error)
  end if
  if (rank == 2) call sum_forces(total, other)
  call sum_energy(total, mpi_comm_world)
  call mpi_finalize(error)
end program
