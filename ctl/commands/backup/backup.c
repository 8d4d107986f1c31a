/* flexpsctl backup: one pass, or with --follow a pass every second. */
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "ctl/commands/backup/pass.h"
#include "ctl/commands/commands.h"
#include "ctl/connect.h"
#include "ctl/options.h"
#include "ctl/ui/interrupt.h"
#include "ctl/ui/print.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum {
    INTERVAL_MS = 1000,
    WATCH_MS = 50,
    RETRY_MS = 50,
    RETRY_SECONDS = 120, /* of a single backup, while it is held up by others */
    MAX_REPORTED = 20,   /* damaged files, of one pass */
};

/* A thread that stops the backup when promote wants the folder, or on a signal. */
typedef struct watcher {
    const fps_backup *backup;
    int signal_fd; /* or -1, which leaves signals their usual effect */
    GThread *thread;
    atomic_bool has_stopped, is_promoted;
} watcher;

static void *watch(void *data)
{
    watcher *self = data;
    struct pollfd signal = {self->signal_fd, .events = POLLIN};
    do
        self->is_promoted = fps_copy_is_wanted(self->backup->copy);
    while (!self->has_stopped && !self->is_promoted && poll(&signal, 1, WATCH_MS) <= 0);
    self->has_stopped = true;
    fps_client_close(self->backup->client);
    return NULL;
}

static void stop_watching(watcher *self)
{
    self->has_stopped = true;
    g_thread_join(self->thread);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(watcher, stop_watching)

static void pause_until(const watcher *self, double until_seconds)
{
    while (!self->has_stopped && fps_wall_seconds() < until_seconds)
        g_usleep(RETRY_MS * FPS_US_PER_MS);
}

/* Logs the damage that is new, and returns all of it. */
static json_t *report_damage(const fps_backup *backup)
{
    json_t *all = json_array();
    unsigned logged = 0;
    g_autoptr(GList) paths = g_hash_table_get_keys(backup->damage);
    paths = g_list_sort(paths, (GCompareFunc)strcmp);
    for (const GList *path = paths; path != NULL; path = path->next) {
        struct fps_damage *damage = g_hash_table_lookup(backup->damage, path->data);
        if (!damage->was_reported && logged++ < MAX_REPORTED)
            fps_log("%s: not copied: %s", (const char *)path->data, damage->why);
        damage->was_reported = true;
        json_array_append_new(all, json_pack("{so so}", "path", fps_json_text(path->data), "why",
                                             fps_json_text(damage->why)));
    }
    if (logged > MAX_REPORTED)
        fps_log("and %u more, which --json lists", logged - MAX_REPORTED);
    return all;
}

static void print_totals(const fps_backup *backup, const char *verb, double seconds)
{
    g_autofree char *files = g_format_size(backup->copied_bytes);
    g_autofree char *catalog = g_format_size(backup->catalog_bytes);
    g_autofree char *duration = fps_text_duration(seconds);
    fps_print_line("%s %s in %s: copied %" PRIu64
                   " file%s of %s, and %s of the catalog; removed %" PRIu64,
                   verb, backup->copy->dir, duration, backup->copied_files,
                   fps_plural(backup->copied_files), files, catalog, backup->removed_files);
    fflush(stdout);
}

static void print_json(fps_ctl *ctl, const fps_backup *backup, double seconds)
{
    fps_print_json(json_pack("{so so so so so so so}", "folder", fps_json_text(backup->copy->dir),
                             "copied_files", fps_json_count(backup->copied_files), "copied_bytes",
                             fps_json_count(backup->copied_bytes), "catalog_bytes",
                             fps_json_count(backup->catalog_bytes), "removed_files",
                             fps_json_count(backup->removed_files), "seconds",
                             fps_json_seconds(seconds), "damaged", report_damage(backup)));
    ctl->has_printed_result = true;
}

static bool should_retry(const fps_ctl *ctl, const GError *error, double failing_seconds)
{
    enum fps_status status = fps_error_status(error);
    return status == FPS_UNREACHABLE
               ? failing_seconds < ctl->caller.retry_timeout_ms / 1e3
               : (status == FPS_STALE || status == FPS_CONFLICT) && failing_seconds < RETRY_SECONDS;
}

static bool pass_with_retries(const fps_ctl *ctl, fps_backup *backup, GError **error)
{
    double failed_seconds = 0;
    for (bool is_retry = false; !fps_backup_run_pass(backup, is_retry, error);) {
        failed_seconds = failed_seconds > 0 ? failed_seconds : fps_wall_seconds();
        if (!should_retry(ctl, *error, fps_wall_seconds() - failed_seconds))
            return false;
        is_retry |= fps_error_status(*error) == FPS_STALE;
        fps_print_progress("%s; trying again", (*error)->message);
        g_clear_error(error);
        g_usleep(RETRY_MS * FPS_US_PER_MS);
    }
    fps_print_progress_end();
    return true;
}

static bool back_up_once(fps_ctl *ctl, fps_backup *backup, const watcher *self, GError **error)
{
    double began = fps_wall_seconds();
    if (!pass_with_retries(ctl, backup, error))
        return self->is_promoted
                   ? fps_fail_within(error, "%s is being promoted: ", backup->copy->dir)
                   : false;
    json_decref(report_damage(backup));
    if (ctl->options.json)
        print_json(ctl, backup, fps_wall_seconds() - began);
    else
        print_totals(backup, "Backed up to", fps_wall_seconds() - began);
    guint damaged = g_hash_table_size(backup->damage);
    return damaged == 0 ||
           fps_fail(error, FPS_FAILED, "%u file%s of the coordinator could not be copied", damaged,
                    fps_plural(damaged));
}

struct follower {
    double began_seconds, passed_seconds; /* the second is 0 until a pass has ended */
    bool is_retry, is_failing;
};

static void on_passed(const fps_ctl *ctl, const fps_backup *backup, struct follower *follower)
{
    json_decref(report_damage(backup));
    if (follower->is_failing)
        fps_log("%s is up to date again", backup->copy->dir);
    if (follower->passed_seconds == 0 && !ctl->options.json)
        print_totals(backup, "Following; backed up to",
                     fps_wall_seconds() - follower->began_seconds);
    *follower = (struct follower){follower->began_seconds, .passed_seconds = fps_wall_seconds()};
}

/* One line for each outage. Being held up for a moment is none. */
static void on_failed(struct follower *follower, const GError *error)
{
    enum fps_status status = fps_error_status(error);
    double behind_seconds =
        fps_wall_seconds() - MAX(follower->passed_seconds, follower->began_seconds);
    follower->is_retry |= status == FPS_STALE;
    if (follower->is_failing || status == FPS_CANCELLED ||
        ((status == FPS_STALE || status == FPS_CONFLICT) && behind_seconds < RETRY_SECONDS))
        return;
    fps_log("%s; trying again", error->message);
    follower->is_failing = true;
}

static bool is_final(const GError *error)
{
    enum fps_status status = fps_error_status(error);
    return status == FPS_INVALID || status == FPS_DENIED || status == FPS_UNSUPPORTED;
}

static bool follow(fps_ctl *ctl, fps_backup *backup, const watcher *self, GError **error)
{
    struct follower follower = {.began_seconds = fps_wall_seconds()};
    while (!self->has_stopped) {
        double next_seconds = fps_wall_seconds() + INTERVAL_MS / 1e3;
        if (fps_backup_run_pass(backup, follower.is_retry, error))
            on_passed(ctl, backup, &follower);
        else if (is_final(*error))
            return false;
        else
            on_failed(&follower, *error);
        g_clear_error(error);
        pause_until(self, next_seconds);
    }
    if (self->is_promoted)
        fps_log("stopping, because %s is being promoted", backup->copy->dir);
    if (ctl->options.json)
        print_json(ctl, backup, fps_wall_seconds() - follower.began_seconds);
    return true;
}

/* A follower waits for a coordinator that is down, as when both hosts start together. */
static bool connect_to_source(fps_ctl *ctl, GError **error)
{
    if (ctl->options.state_dir != NULL)
        return fps_fail(error, FPS_INVALID,
                        "--state-dir: backup copies a running coordinator; name it with --server");
    return ctl->options.follow ? (ctl->caller.client = fps_ctl_dial(ctl, error)) != NULL
                               : fps_ctl_connect(ctl, error);
}

bool fps_command_backup(fps_ctl *ctl, GError **error)
{
    int signal_fd = ctl->options.follow ? fps_interrupt_divert() : -1;
    g_auto(fps_backup) backup = {0};
    g_autoptr(fps_copy) copy =
        connect_to_source(ctl, error) ? fps_copy_open_for_backup(ctl->arguments[0], error) : NULL;
    if (copy == NULL)
        return false;
    fps_backup_init(&backup, copy, ctl->caller.client);
    g_auto(watcher) self = {&backup, .signal_fd = signal_fd};
    self.thread = g_thread_new("watcher", watch, &self);
    return ctl->options.follow ? follow(ctl, &backup, &self, error)
                               : back_up_once(ctl, &backup, &self, error);
}
