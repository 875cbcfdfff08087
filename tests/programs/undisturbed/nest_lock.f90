! Linked without a runtime, so its references have no version, and libgomp gives it locks of the
! oldest type.
subroutine locks() bind(c)
  use omp_lib
  integer(omp_nest_lock_kind), save :: lock
  call omp_init_nest_lock(lock)
  call omp_set_nest_lock(lock)
  if (omp_test_nest_lock(lock) /= 2) stop 1
  call omp_unset_nest_lock(lock)
  call omp_unset_nest_lock(lock)
end subroutine
