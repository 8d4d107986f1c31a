/* Monotonic, calendar and CPU clocks. Only shells read them: a core is passed the time. */
#pragma once

#include <stdint.h>
#include <time.h>

#define FPS_US_PER_MS INT64_C(1000)
#define FPS_US_PER_SECOND INT64_C(1000000)

static inline double fps_seconds(int64_t microseconds)
{
    return (double)microseconds / (double)FPS_US_PER_SECOND;
}

static inline double fps_clock_seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Seconds since an arbitrary moment; never steps back. */
static inline double fps_wall_seconds(void)
{
    return fps_clock_seconds(CLOCK_MONOTONIC);
}

/* Whole seconds since 1970; may step back. */
static inline int64_t fps_now_unix(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec;
}

/* CPU time that the calling thread has used. */
static inline double fps_thread_seconds(void)
{
    return fps_clock_seconds(CLOCK_THREAD_CPUTIME_ID);
}

/* CPU time of all threads. */
static inline double fps_process_seconds(void)
{
    return fps_clock_seconds(CLOCK_PROCESS_CPUTIME_ID);
}
