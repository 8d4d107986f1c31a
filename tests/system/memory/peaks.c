#include "tests/system/memory/peaks.h"

#include "tests/support/skip.h"
#include "tests/support/system/plugins.h"

#include <string.h>

#define MAX_RATIO 1.5
/* A smaller estimate is mostly the idle server and the store's messages. */
#define MIN_CLOSE_SERVER_BYTES 75e6

enum {
    MAX_RUNS = 30,
    FIRST_MB_PER_SECOND = 32, /* of the disk, which is half as fast in each further run */
    DISK_SPEEDS = 6,          /* and then starts over */
};

static const struct memory_job *suite_jobs;

static double peak_bytes(const struct command *daemon)
{
    const char *status =
        test_read(test_format("/proc/%d/status", test_process_id(daemon->process)));
    return 1024 * g_ascii_strtod(strstr(status, "VmHWM:") + strlen("VmHWM:"), NULL);
}

/* A server's estimate allows for a snapshot of all rows, of which a fast disk needs few. */
static struct cluster start_cluster(const struct memory_job *job, unsigned threads, int run)
{
    struct cluster cluster = cluster_new(NULL);
    g_setenv("SLOW_DISK_MB_PER_SECOND", test_format("%d", FIRST_MB_PER_SECOND >> run % DISK_SPEEDS),
             TRUE);
    g_setenv("LD_PRELOAD", test_build_path("tests/system/memory/slow_disk.so"), TRUE);
    cluster_start_server(&cluster);
    g_unsetenv("LD_PRELOAD");
    cluster.workers[0] = command_start(
        "flexps-worker --server %s --name site --threads %u --cache-dir cache-%u --plugin-dir %s%s",
        cluster.url, threads, threads, test_build_path("plugins"),
        job->is_federated ? " --dataset data=" MEMORY_JOB_INPUT : "");
    cluster_await_workers(&cluster, 1);
    return cluster;
}

/* The peak over the estimate. */
static double used_share(const struct memory_job *job, const struct command *daemon,
                         const json_t *report, const char *key)
{
    double estimate_bytes = fps_json_number_at(fps_json_at(report, "memory_bytes"), key);
    ck_assert_msg(peak_bytes(daemon) <= estimate_bytes, "%s: %s took %.0f bytes, over its %.0f",
                  job->name, key, peak_bytes(daemon), estimate_bytes);
    return peak_bytes(daemon) / estimate_bytes;
}

/* How high a peak goes depends on which threads get units, and on when a checkpoint falls. So every
 * run must stay within the estimates, but only one has to come close to each. */
static void hold_to_estimates(const struct memory_job *job, unsigned threads)
{
    const json_t *report =
        system_json(command_run(0, "flexpsctl check job.json --json --threads %u%s", threads,
                                job->is_federated ? " --dataset site=" MEMORY_JOB_INPUT : "")
                        ->out);
    double worker = 0,
           server = fps_json_number_at(report, "memory_bytes.server") < MIN_CLOSE_SERVER_BYTES;
    for (int run = 0; worker * MAX_RATIO < 1 || server * MAX_RATIO < 1; run++) {
        ck_assert_msg(run < MAX_RUNS,
                      "%s on %u threads: the estimates are %.2f and %.2f times the peaks of the "
                      "worker and the server",
                      job->name, threads, 1 / worker, 1 / server);
        struct cluster cluster = start_cluster(job, threads, run);
        cluster_digest(&cluster, test_format("job.json --output %s-out", cluster.state_dir));
        worker = MAX(worker, used_share(job, cluster.workers[0], report, "lone_worker"));
        server = MAX(server, used_share(job, cluster.server, report, "server"));
        command_kill(cluster.workers[0]);
        command_kill(cluster.server);
    }
}

START_TEST(daemons_stay_within_their_estimates_and_come_close)
{
    const struct memory_job *job = &suite_jobs[_i];
    g_autofree char *text = memory_job_text(job);
    test_write("job.json", text);
    command_run(0, "flexpsctl generate %s --output " MEMORY_JOB_INPUT, job->generator);
    hold_to_estimates(job, 1);
    hold_to_estimates(job, 4);
}
END_TEST

Suite *peaks_suite(const char *name, const struct memory_job *jobs)
{
    Suite *suite = suite_create(name);
    suite_jobs = jobs;
    test_add_loop_unless(
        test_under_sanitizer("it takes memory of its own"), system_case(suite, "peaks"),
        daemons_stay_within_their_estimates_and_come_close, 0, (int)memory_job_count(jobs));
    return suite;
}
