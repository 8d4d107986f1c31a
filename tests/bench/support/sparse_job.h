/* The job of the sparse benchmarks: a linear model, trained in many short rounds. */
#pragma once

/* Members of a job file. */
#define SPARSE_JOB "\"app\": \"linear\", \"units\": 1024"
#define SPARSE_SGD                                                                                 \
    "\"iterations\": 2, \"params\": {\"solver\": \"sgd\", \"optimizer\": \"adagrad\"}"
