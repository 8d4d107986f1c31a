/* The jobs of the scheduler's benchmark. Each is sized so that a round spans several periods of a
 * quota. */
#pragma once

/* Makes a workload's input and job file, once, and returns the job file. NULL, after
 * saying why, if it needs data that is not there. */
const char *workload_job(const char *name);
