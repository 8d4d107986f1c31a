/* The memory estimates of mf and lda, on real daemons. */
#include "tests/support/support.h"
#include "tests/system/memory/peaks.h"

Suite *test_suite(void)
{
    return peaks_suite("factor_estimates", memory_factor_jobs);
}
