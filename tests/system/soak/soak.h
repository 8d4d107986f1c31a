/* The parts of the soak. Only table clients have threads; all else is the test's own thread. */
#pragma once

#include "common/base/random.h"
#include "tests/support/quota.h"
#include "tests/support/system/client.h"

enum {
    COORDINATOR,
    SHARD_SERVER,
    FIRST_WORKER,
    DAEMONS = FIRST_WORKER + 3,

    JOB_KINDS = 5,
    TABLES = 2,
};

struct daemon {
    const char *name, *line;
    test_quota *cap; /* NULL without cgroups */
    struct command *command;
    int fatal_signal; /* that it has been sent, or 0 */
    bool is_frozen;
};

/* One kind of job, which is run again and again. */
struct job {
    const char *name, *digest;
    struct command *run;
    bool must_succeed; /* no fault has come since before it started */
    bool has_just_failed;
    unsigned successes, failures;
};

struct table_client;

struct soak {
    struct fps_random random;
    struct cluster cluster;
    bool has_caps, has_small_disk, is_disk_full, was_short_of_memory;
    struct daemon daemons[DAEMONS];
    struct job jobs[JOB_KINDS];
    struct table_client *clients[TABLES];
};

/* Prints a line with the time, so that a failure comes with the faults before it. */
void soak_log(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* daemons.c */

void daemons_start(struct soak *soak);

/* Starts those again that have ended. Fails if one has ended for no reason. */
void daemons_supervise(struct soak *soak);

void daemon_signal(struct daemon *daemon, int number);

/* Whether all run, have not been told to stop, and are known to the coordinator. */
bool daemons_are_up(const struct soak *soak);

/* Each must exit 0, and none may ever have met the OOM killer. */
void daemons_stop(struct soak *soak);

/* jobs.c */

/* Writes the job files, and finds each one's digest in an undisturbed run. */
void jobs_prepare(struct soak *soak);

/* Checks each run that has ended, and starts the next. */
void jobs_supervise(struct soak *soak);

/* For when the faults are over: waits until each kind has succeeded. */
void jobs_finish(struct soak *soak);

/* Each job that the catalog has as succeeded has its digest, whether or not a client saw it end. */
void jobs_check_catalog(const struct soak *soak);

/* table_client.c */

/* What a client has been through. */
struct table_report {
    unsigned flushes;        /* that have succeeded */
    unsigned losses;         /* that it was told of */
    unsigned flushed_losses; /* those that took rows to before a flush */
    unsigned refusals;       /* of pushes, at the table's limit */
};

/* Its thread pushes, pulls and flushes, and fails the test if a row is ever not as it expects. */
struct table_client *table_client_start(const struct cluster *cluster, bool sparse, uint64_t seed);
const char *table_client_name(const struct table_client *client);
struct table_report table_client_report(struct table_client *client);
void table_client_stop(struct table_client *client);

/* faults.c */

/* Draws a fault and causes it. What it draws depends only on the seed. */
void faults_cause_one(struct soak *soak);

/* Thaws the daemons and frees the disk. */
void faults_end(struct soak *soak);
