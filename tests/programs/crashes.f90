! Crashes under the handlers that a Fortran main program installs. The argument names one.
module failures
  use omp_lib
  implicit none
contains
  subroutine use_large_array(total)
    real(8), intent(inout) :: total
    real(8) :: scratch(131072, 25)
    call random_number(scratch)
    total = total + sum(scratch)
  end subroutine

  subroutine overflow()
    real(8) :: total
    total = 0
    !$omp parallel num_threads(3) reduction(+:total)
    if (omp_get_thread_num() == 2) call use_large_array(total)
    !$omp end parallel
    print *, total
  end subroutine

  subroutine bad_index()
    integer, parameter :: count = 100000
    integer, allocatable :: neighbour(:)
    real(8), allocatable :: potential(:), flux(:)
    integer :: cell
    allocate(neighbour(count), potential(count), flux(count))
    neighbour = 1
    potential = 1
    neighbour(73210) = -2000000000
    !$omp parallel do num_threads(4) schedule(static)
    do cell = 1, count
      flux(cell) = potential(neighbour(cell)) - potential(cell)
    end do
    print *, sum(flux)
  end subroutine

  subroutine never_converge()
    !$omp parallel num_threads(3)
    if (omp_get_thread_num() == 2) then
      print '(a, i0, a)', '{"ready":', getpid(), '}'
      flush(6)
      call sleep(100)
    end if
    !$omp end parallel
  end subroutine
end module

program crashes
  use failures
  character(20) :: name
  call get_command_argument(1, name)
  if (name == 'overflow') call overflow()
  if (name == 'bad_index') call bad_index()
  if (name == 'never_converge') call never_converge()
end program
