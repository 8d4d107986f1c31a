/* The soak's daemons, which are restarted as systemd would. */
#include "tests/support/system/disk.h"
#include "tests/system/soak/soak.h"

#include <signal.h>
#include <sys/mount.h>

enum {
    DISK_MIB = 128,
    SERVER_MIB = 96,
    WORKER_MIB = 48,
    SIGNAL_STATUS_BASE = 128,
};

/* Until it has blocked them, any signal would kill it. It blocks them before it starts a thread. */
static bool takes_signals(const struct daemon *daemon)
{
    const char *path = test_format("/proc/%d/status", test_process_id(daemon->command->process));
    return strstr(test_read(path), "\nThreads:\t1\n") == NULL;
}

static bool has_ended(const struct daemon *daemon, struct test_exit *result)
{
    return test_process_wait(daemon->command->process, 0, result, NULL);
}

static void launch(struct daemon *daemon)
{
    daemon->command = command_launch(
        (struct test_launch){.cgroup = daemon->cap != NULL ? test_quota_folder(daemon->cap) : NULL},
        daemon->line);
    daemon->fatal_signal = 0;
    daemon->is_frozen = false;
    AWAIT(has_ended(daemon, &(struct test_exit){0}) || takes_signals(daemon));
}

static void start(struct soak *soak, size_t index, const char *name, const char *line,
                  uint64_t cap_mib)
{
    struct daemon *daemon = &soak->daemons[index];
    *daemon = (struct daemon){.name = name, .line = line};
    if (soak->has_caps)
        ck_assert_ptr_nonnull(daemon->cap = test_quota_new_memory(cap_mib << 20, NULL));
    launch(daemon);
}

/* The small disk is in memory, and what the coordinator writes there counts towards its cap. */
static void start_coordinator(struct soak *soak)
{
    const struct cluster *cluster = &soak->cluster;
    if (soak->has_small_disk)
        disk_mount_small(cluster->state_dir, DISK_MIB);
    start(soak, COORDINATOR, "coordinator",
          test_format("flexps-server --config %s --state-dir %s --listen %s %s",
                      cluster->config_path, cluster->state_dir, cluster->url,
                      soak->has_caps ? test_format("--memory %d", SERVER_MIB) : ""),
          SERVER_MIB + DISK_MIB);
    command_await_text(soak->daemons[COORDINATOR].command, "listening on");
}

void daemons_start(struct soak *soak)
{
    soak->cluster = cluster_new("\"lease_seconds\": 2, \"stop_seconds\": 3, \"verify_seconds\": 2");
    const char *url = soak->cluster.url,
               *config = test_write("daemon.json", "{\"stop_seconds\": 3}");
    start_coordinator(soak);
    start(
        soak, SHARD_SERVER, "shards",
        test_format("flexps-server --config %s --join %s --listen ipc://shards.sock", config, url),
        SERVER_MIB);
    for (unsigned i = FIRST_WORKER; i < DAEMONS; i++) {
        const char *name = test_format("w%u", i - FIRST_WORKER + 1);
        start(soak, i, name,
              test_format("flexps-worker --config %s --server %s --name %s --threads 4 "
                          "--cache-dir caches/%s",
                          config, url, name, name),
              WORKER_MIB);
    }
}

static void assert_no_oom_kill(const struct daemon *daemon)
{
    ck_assert_msg(daemon->cap == NULL || test_quota_oom_kills(daemon->cap) <= 0,
                  "%s has met the OOM killer:\n%.1500s", daemon->name,
                  test_read(daemon->command->err_path));
}

/* A coordinator exits 1 if it could not save its tables, and must say so. */
static int expected_status(const struct daemon *daemon)
{
    if (daemon->fatal_signal == SIGKILL)
        return SIGNAL_STATUS_BASE + SIGKILL;
    return strstr(test_read(daemon->command->err_path), "loses its pushes") != NULL;
}

static void supervise(const struct soak *soak, struct daemon *daemon)
{
    struct test_exit result;
    if (!has_ended(daemon, &result))
        return;
    assert_no_oom_kill(daemon);
    const char *log = test_read(daemon->command->err_path);
    soak_log("%s exited %d", daemon->name, result.status);
    bool could_not_start = soak->is_disk_full && result.status == 1 && !strstr(log, "listening on");
    ck_assert_msg(daemon->fatal_signal != 0 || could_not_start, "%s exited %d by itself:\n%s",
                  daemon->name, result.status, log + strlen(log) - MIN(strlen(log), 1500));
    bool raced_kill = daemon->fatal_signal == SIGKILL && result.status <= 1;
    command_finish(daemon->command,
                   could_not_start || raced_kill ? result.status : expected_status(daemon));
    launch(daemon);
}

void daemons_supervise(struct soak *soak)
{
    for (size_t i = 0; i < DAEMONS; i++)
        supervise(soak, &soak->daemons[i]);
}

void daemon_signal(struct daemon *daemon, int number)
{
    test_process_signal(daemon->command->process, number);
    if (number == SIGSTOP || number == SIGCONT)
        daemon->is_frozen = number == SIGSTOP;
    if ((number == SIGKILL || number == SIGTERM || number == SIGINT) &&
        daemon->fatal_signal != SIGKILL)
        daemon->fatal_signal = number;
}

bool daemons_are_up(const struct soak *soak)
{
    for (size_t i = 0; i < DAEMONS; i++)
        if (soak->daemons[i].fatal_signal != 0 || soak->daemons[i].is_frozen)
            return false;
    if (strstr(test_read(soak->daemons[COORDINATOR].command->err_path), "listening on") == NULL)
        return false;
    const json_t *status = ctl_json(&soak->cluster, "status");
    return fps_json_number_at(status, "workers") >= DAEMONS - FIRST_WORKER &&
           system_json_find(fps_json_at(status, "servers"), "state", "ready") != NULL;
}

void daemons_stop(struct soak *soak)
{
    for (size_t i = DAEMONS; i-- > 0;) {
        struct daemon *daemon = &soak->daemons[i];
        command_stop(daemon->command);
        assert_no_oom_kill(daemon);
        if (daemon->cap != NULL)
            soak_log("%s had at most %.0f MiB", daemon->name,
                     (double)test_quota_peak_bytes(daemon->cap) / 0x1p20);
        g_clear_pointer(&daemon->cap, test_quota_free);
    }
    if (soak->has_small_disk)
        ck_assert_int_eq(umount(soak->cluster.state_dir), 0);
}
