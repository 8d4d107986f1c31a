/* The interface between flexps and an update function of your own. See flexps-plugin(3).
 *
 *     static int update(struct flexps_call *call, double *row)
 *     {
 *         for (size_t i = 0; i < call->record_count; i++)
 *             row[0] = fmax(row[0], flexps_row(call, call->records[i].other)[0]);
 *         return 0;
 *     }
 *
 *     const struct flexps_plugin flexps_plugin = {.abi = FLEXPS_PLUGIN_ABI, .update = update};
 *
 * Any process on any worker may get any parameter, more than once. The model is the same bit for
 * bit as long as the functions depend on nothing but their arguments. */
#ifndef FLEXPS_PLUGIN_H
#define FLEXPS_PLUGIN_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Raised with every change to the structs below. A worker loads only its own version. */
#define FLEXPS_PLUGIN_ABI 1

enum {
    FLEXPS_MOST_PARAMS = 16,
    FLEXPS_MOST_METRICS = 4,
    FLEXPS_MESSAGE_BYTES = 256
};

/* An edge that leads to the parameter. */
struct flexps_record {
    uint32_t other; /* the index of the parameter that it comes from */
    float weight;   /* 1 unless the job is weighted */
};

/* The arguments of a call for one parameter. The pointers are valid until the function returns. */
struct flexps_call {
    const char *id;                      /* as in the input */
    uint32_t index;                      /* its row in the table, and in the output */
    uint64_t iteration;                  /* from 1; 0 in `init` */
    const struct flexps_record *records; /* by ascending `other` */
    size_t record_count;

    const double *table; /* every row as of the iteration's start; NULL in `init` */
    size_t rows, width;
    const double *params; /* in the order of flexps_plugin.params */

    double metrics[FLEXPS_MOST_METRICS]; /* zeros; set this parameter's terms of the sums */
    uint64_t random_state;               /* for flexps_random */
    char *message;                       /* for flexps_fail */
};

/* Leaves `width` finite numbers in `row` and returns 0, or returns flexps_fail(). */
typedef int flexps_function(struct flexps_call *call, double *row);

/* A number that a job may set under `params`. Its range is checked if least < most. */
struct flexps_param {
    const char *name;
    double fallback, least, most;
};

/* Names consist of letters, digits and underscores. A list ends at its first NULL name. */
struct flexps_plugin {
    uint32_t abi;            /* FLEXPS_PLUGIN_ABI */
    uint32_t width;          /* the params.width that the job must have; 0 accepts any */
    flexps_function *init;   /* optional; `row` starts as zeros */
    flexps_function *update; /* `row` starts as a copy of the parameter's present row */
    struct flexps_param params[FLEXPS_MOST_PARAMS];
    const char *metrics[FLEXPS_MOST_METRICS];
};

/* The one symbol that a plug-in defines. */
extern const struct flexps_plugin flexps_plugin __attribute__((visibility("default")));

/* A row of the table. Only for `update`. */
static inline const double *flexps_row(const struct flexps_call *call, uint32_t index)
{
    return call->table + index * call->width;
}

/* Uniform in [0, 1), from a stream keyed by the job's seed, the iteration and the parameter. */
static inline double flexps_random(struct flexps_call *call)
{
    uint64_t x = call->random_state += UINT64_C(0x9e3779b97f4a7c15);
    x = (x ^ (x >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ (x >> 27)) * UINT64_C(0x94d049bb133111eb);
    return (double)((x ^ (x >> 31)) >> 11) / 9007199254740992.0;
}

/* Return its result to fail the job with this message. flexps adds the parameter's id. */
__attribute__((format(printf, 2, 3))) static inline int flexps_fail(struct flexps_call *call,
                                                                    const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(call->message, FLEXPS_MESSAGE_BYTES, format, arguments);
    va_end(arguments);
    return -1;
}

#ifdef __cplusplus
}
#endif

#endif
