#include "server/monitor/metrics.h"

#include <string.h>

#define JOB "jobs", "id name app"
#define TABLE "tables", "name"
#define WORKER "workers", "name"

/* clang-format off */
static const struct metric {
    const char *name;    /* of a counter if it ends in _total, and otherwise of a gauge */
    const char *subject; /* the path in `status` of an object, or of an array of them */
    const char *labels;  /* the subject's members that become labels */
    const char *member;  /* the value; NULL for 1. Text counts as 1, and null is left out. */
    const char *help;
} metrics[] = {
    {"flexps_build_info", "process", "version role", NULL, "The server's version and role."},
    {"flexps_open_runs", "process", "", "runs", "Jobs and tables of which this server holds shards."},
    {"flexps_certificate_expiry_time_seconds", "process", "", "certificate.expires_unix",
     "When its certificate or that one's authority expires, in Unix time."},
    {"process_start_time_seconds", "process", "", "started", "When it started, in Unix time."},
    {"process_cpu_seconds_total", "process", "", "cpu_seconds", "CPU time that it has used."},
    {"process_resident_memory_bytes", "process", "", "resident_bytes", "Memory that it holds."},
    {"process_open_fds", "process", "", "descriptors", "Descriptors that it has open."},

    {"flexps_jobs_running", "status", "", "jobs.running", "Jobs that have started and not ended."},
    {"flexps_jobs_queued", "status", "", "jobs.queued", "Jobs that have not started."},
    {"flexps_workers", "status", "", "workers", "Workers that are not dead."},
    {"flexps_room_bytes", "status", "", "memory_bytes", "Memory that the servers have for jobs."},
    {"flexps_disk_free_bytes", "status", "", "disk.free_bytes", "Space left for the state folder."},
    {"flexps_disk_size_bytes", "status", "", "disk.size_bytes", "The size of its file system."},
    {"flexps_server_state", "status.servers", "url state", NULL, "Each server's state."},
    {"flexps_server_memory_bytes", "status.servers", "url", "memory_bytes", "Its memory budget."},
    {"flexps_server_reserved_bytes", "status.servers", "url", "reserved_bytes",
     "What jobs and tables have reserved of that."},
    {"flexps_damaged", "status", "", "storage.damaged", "Stored things known to be damaged."},
    {"flexps_verify_age_seconds", "status", "", "storage.verified_seconds",
     "Time since all that is stored was checked."},
    {"flexps_backup_age_seconds", "status", "", "backup_age_seconds",
     "Time since a backup last completed a pass."},
    {"flexps_events_total", "events", "type", "count", "Events since the coordinator started."},

    {"flexps_worker_state", "workers", "name state", NULL, "Each worker's state."},
    {"flexps_worker_threads", WORKER, "threads", "Its compute threads."},
    {"flexps_worker_memory_bytes", WORKER, "memory_bytes", "Its memory budget."},
    {"flexps_worker_reserved_bytes", WORKER, "reserved_bytes", "What jobs have reserved of that."},
    {"flexps_worker_owned_units", WORKER, "units", "Units that it owns, over all jobs."},
    {"flexps_worker_speed_ratio", WORKER, "speed", "Its speed over the median worker's."},
    {"flexps_worker_predicted_seconds", WORKER, "predicted_seconds",
     "Its last round, as predicted."},
    {"flexps_worker_measured_seconds", WORKER, "measured_seconds", "Its last round, as measured."},
    {"flexps_worker_silent_seconds", WORKER, "silent_seconds", "Time since its last heartbeat."},

    {"flexps_job_iterations", JOB, "iterations", "Iterations that a running job has done."},
    {"flexps_job_rounds", JOB, "rounds", "Its rounds; they fall if it goes back to a checkpoint."},
    {"flexps_job_checkpoint_round", JOB, "checkpoint_round", "The round of its newest checkpoint."},
    {"flexps_job_checkpoint_age_seconds", JOB, "checkpoint_age_seconds",
     "Time since that checkpoint, or since its run began."},
    {"flexps_job_checkpoint_failing", JOB, "checkpoint_error", "1 while its checkpoints fail."},
    {"flexps_job_lacks_workers", JOB, "lacks_workers", "Whether it waits for a worker to join."},
    {"flexps_job_cpu_seconds_total", JOB, "seconds.cpu", "CPU time of its updates."},
    {"flexps_job_pulled_bytes_total", JOB, "bytes.pulled", "Rows that its workers have pulled."},
    {"flexps_job_pushed_bytes_total", JOB, "bytes.pushed", "What they have pushed."},
    {"flexps_job_moved_units_total", JOB, "moves.units", "Its units that have changed owner."},

    {"flexps_table_rows", TABLE, "rows", "A named table's rows, as of its checkpoint."},
    {"flexps_table_bytes", TABLE, "bytes", "What those count towards its limit."},
    {"flexps_table_limit_bytes", TABLE, "limit_bytes", "Its limit."},
    {"flexps_table_checkpoint_age_seconds", TABLE, "checkpoint_age_seconds",
     "How far back a crash would take it."},
    {"flexps_table_checkpoint_failing", TABLE, "checkpoint_failing", "1 while it cannot be saved."},
};
/* clang-format on */

const char *const fps_alert_events[] = {"job_failed",
                                        "job_restarted",
                                        "job_held_up",
                                        "checkpoint_failed",
                                        "checkpoint_damaged",
                                        "worker_dead",
                                        "server_dead",
                                        "table_rolled_back",
                                        "damage_found",
                                        "job_isolated",
                                        "catalog_damaged",
                                        "prune_held_up",
                                        NULL};

static void append_label(GString *text, const char *name, const char *value)
{
    g_string_append_printf(text, "%s=\"", name);
    for (; *value != '\0'; value++) {
        if (strchr("\\\"\n", *value) != NULL)
            g_string_append_c(text, '\\');
        g_string_append_c(text, *value == '\n' ? 'n' : *value);
    }
    g_string_append_c(text, '"');
}

static void append_sample(GString *text, const struct metric *metric, const json_t *subject)
{
    const json_t *value =
        metric->member != NULL ? fps_json_at(subject, metric->member) : json_true();
    if (value == NULL || json_is_null(value))
        return;
    g_string_append(text, metric->name);
    g_auto(GStrv) labels = g_strsplit(metric->labels, " ", -1);
    for (char **label = labels; *label != NULL; label++) {
        g_string_append_c(text, label == labels ? '{' : ',');
        append_label(text, *label, fps_json_text_at(subject, *label));
    }
    g_string_append_printf(text, "%s %.15g\n", *labels != NULL ? "}" : "",
                           json_is_number(value) ? json_number_value(value)
                                                 : !json_is_false(value));
}

char *fps_metrics_text(const json_t *status)
{
    GString *text = g_string_new(NULL);
    for (const struct metric *metric = metrics; metric < metrics + G_N_ELEMENTS(metrics);
         metric++) {
        const json_t *subject = fps_json_at(status, metric->subject);
        if (subject == NULL)
            continue;
        g_string_append_printf(text, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help,
                               metric->name,
                               g_str_has_suffix(metric->name, "_total") ? "counter" : "gauge");
        if (json_is_object(subject))
            append_sample(text, metric, subject);
        for (size_t i = 0; i < json_array_size(subject); i++)
            append_sample(text, metric, json_array_get(subject, i));
    }
    return g_string_free(text, FALSE);
}
