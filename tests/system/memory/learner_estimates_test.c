/* The memory estimates of the learners, on real daemons. */
#include "tests/support/support.h"
#include "tests/system/memory/peaks.h"

Suite *test_suite(void)
{
    return peaks_suite("learner_estimates", memory_learner_jobs);
}
