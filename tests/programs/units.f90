! A function does I/O on a unit while an I/O statement on that unit is evaluating it.
program units
  call alarm(300, 0)
  !$omp parallel num_threads(2)
  print *, noisy()
  !$omp end parallel
contains
  integer function noisy()
    print *, "inside"
    noisy = 1
  end function
end program
