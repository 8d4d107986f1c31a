/* Jobs that take much memory for their time, to hold `flexpsctl check` against real daemons. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct memory_job {
    const char *name;
    const char *generator; /* the arguments of `flexpsctl generate` */
    const char *members;   /* of the job file */
    const char *format;    /* of the input, or NULL for the app's default */
    bool is_federated;     /* its worker is a site, with the dataset "data" */
};

/* Each list ends with a job without a name. The last has those that take too long for a test. */
extern const struct memory_job memory_app_jobs[], memory_factor_jobs[], memory_learner_jobs[],
    memory_further_jobs[];

#define MEMORY_JOB_INPUT "input.txt"

/* The job file, which takes checkpoints all the time. The caller frees it. */
char *memory_job_text(const struct memory_job *job);

size_t memory_job_count(const struct memory_job *jobs);
