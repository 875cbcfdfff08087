/* unit lists the tests, and unit NAME runs one. */
#include "unit.h"

#include <CUnit/Basic.h>
#include <stdio.h>

static CU_pSuite suite;

static void check_balance(void)
{
    CU_ASSERT(tally.blocks == 0);
}

void add_test(const char *name, void (*run)(void))
{
    if (!suite && CU_initialize_registry() == CUE_SUCCESS)
        suite =
            CU_add_suite_with_setup_and_teardown("libompd", NULL, NULL, mock_reset, check_balance);
    CU_add_test(suite, name, run);
}

int main(int count, char **arguments)
{
    for (CU_pTest test = suite->pTest; count == 1 && test; test = test->pNext)
        puts(test->pName);
    bool failed =
        count > 1 && (CU_basic_run_test(suite, CU_get_test(suite, arguments[1])) != CUE_SUCCESS ||
                      CU_get_number_of_failures() || CU_get_number_of_asserts() < 2);
    CU_cleanup_registry();
    return failed;
}
