! Threads that stop inside worksharing loops, as in loops.c. record.c has the main program.
module visiting
  use iso_c_binding
  implicit none
  integer :: visits = 0
  !$omp threadprivate(visits)
  interface
    subroutine park_in_iteration(form, names, code) bind(c)
      import
      character(kind=c_char) :: form(*), names(*)
      integer(c_int), value :: code
    end subroutine
    subroutine expect(arrivals) bind(c)
      import
      integer(c_int), value :: arrivals
    end subroutine
  end interface
contains
  subroutine visit(form, names, code)
    character(*) :: form, names
    integer, value :: code
    visits = visits + 1
    if (visits == 3) call park_in_iteration(form // c_null_char, names // c_null_char, code)
  end subroutine

  subroutine run_form(form, n)
    integer :: form, n, i, j, k, total
    select case (form)
    case (0)
      !$omp parallel do private(j) num_threads(2)
      do i = 1, n
        j = 2 * i
        call visit("plain", "i", j / 2)
      end do
    case (1)
      total = 0
      !$OMP PARALLEL DO SCHEDULE(DYNAMIC, 5) &
      !$OMP   REDUCTION(+:total) NUM_THREADS(2)
      rows: DO K = n, -n, -2
        call visit("downwards", "k", k)
        total = total + k
      END DO rows
    case (2)
      !$omp parallel num_threads(2)
      !$omp do schedule(guided, 4) private(j)
      do 10 i = 10, n
        do j = 1, n / 100
          call visit("guided", "i", i)
        enddo
10    continue
      !$omp end parallel
    case (3)
      !$omp parallel do collapse(2) num_threads(2)
      do j = 1, n
        do i = 5, n / 100 + 4
          call visit("collapsed", "j i", 1000 * j + i)
        end do
      end do
    case (4)
      !$omp parallel num_threads(2)
      !$omp do schedule(dynamic)
      do i = 1, n
        if (i < 0) call visit("never", "i", i)
      end do
      do i = 1, n
        call visit("after_a_loop", "", i)
      end do
      !$omp end parallel
    end select
  end subroutine
end module

subroutine forms() bind(c, name="fortran_forms")
  use visiting
  use omp_lib
  implicit none
  call omp_set_max_active_levels(2)
  call expect(10)
  !$omp parallel num_threads(5)
  call run_form(omp_get_thread_num(), 195 + omp_get_num_threads())
  !$omp end parallel
end subroutine
