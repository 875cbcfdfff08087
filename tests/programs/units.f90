! A function does I/O on a unit while an I/O statement on that unit is evaluating it. With an
! argument it only sleeps there, and the other thread waits for the unit.
program units
  call alarm(300, 0)
  !$omp parallel num_threads(2)
  print *, noisy()
  !$omp end parallel
contains
  integer function noisy()
    if (command_argument_count() > 0) call sleep(300)
    print *, "inside"
    noisy = 1
  end function
end program
