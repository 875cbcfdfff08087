! Nested regions with a task, and a deadlock of two locks. record.c has the main program.
module recording
  use iso_c_binding
  implicit none
  interface
    integer(c_int) function begin_task(kind, generating, line) bind(c)
      import
      integer(c_int), value :: kind, generating, line
    end function
    subroutine expect(arrivals) bind(c)
      import
      integer(c_int), value :: arrivals
    end subroutine
    subroutine park() bind(c)
    end subroutine
    subroutine arrive() bind(c)
    end subroutine
  end interface
end module

subroutine nested() bind(c, name="fortran_nested")
  use recording
  use omp_lib
  implicit none
  integer :: initial, outer, inner, task
  call omp_set_nested(.true.)
  call expect(4)
  initial = begin_task(0, 0, __LINE__)
  !$omp parallel num_threads(2) private(outer)
  outer = begin_task(1, initial, __LINE__)
  !$omp parallel num_threads(2) private(inner, task)
  inner = begin_task(1, outer, __LINE__)
  !$omp task if(.false.)
  task = begin_task(2, inner, __LINE__)
  call park()
  !$omp end task
  !$omp end parallel
  !$omp end parallel
end subroutine

subroutine locks() bind(c, name="fortran_locks")
  use recording
  use omp_lib
  implicit none
  integer(omp_lock_kind), save :: pair(0:1)
  call omp_init_lock(pair(0))
  call omp_init_lock(pair(1))
  call expect(2)
  !$omp parallel num_threads(2)
  call omp_set_lock(pair(omp_get_thread_num()))
  !$omp barrier
  call arrive()
  call omp_set_lock(pair(1 - omp_get_thread_num()))
  !$omp end parallel
end subroutine
