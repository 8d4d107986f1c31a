/* Holds real daemons to what `flexpsctl check` says that a job takes. */
#pragma once

#include "tests/support/data/memory_jobs.h"

#include <check.h>

/* A suite that runs each of `jobs` on a lone worker of one thread, and of four. */
Suite *peaks_suite(const char *name, const struct memory_job *jobs);
