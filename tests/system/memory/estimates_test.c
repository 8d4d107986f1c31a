/* The memory estimates of pagerank, forecast and plug-ins, on real daemons. */
#include "tests/support/support.h"
#include "tests/system/memory/peaks.h"

Suite *test_suite(void)
{
    return peaks_suite("estimates", memory_app_jobs);
}
