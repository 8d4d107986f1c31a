#include "ctl/launch/slurm_io.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "ctl/launch/sealing.h"

#define LOG_WAIT_AFTER_SECONDS 2.0

enum {
    POLL_MS = 10
};

static bool keep_waiting(struct fps_slurm_wait *wait, GError **error)
{
    if (!fps_subprocesses_check(wait->children, error))
        return false;
    if (fps_wall_seconds() > wait->deadline_seconds)
        return fps_fail(error, FPS_TIMEOUT, "%s timed out, waiting for %s", wait->job_name,
                        wait->what);
    if (!wait->has_logged && fps_wall_seconds() > wait->since_seconds + LOG_WAIT_AFTER_SECONDS) {
        fps_log("%s is waiting for %s", wait->job_name, wait->what);
        wait->has_logged = true;
    }
    g_usleep(POLL_MS * G_TIME_SPAN_MILLISECOND);
    return true;
}

char *fps_slurm_read_line(struct fps_slurm_wait *wait, GError **error)
{
    char *line = NULL;
    while ((line = fps_subprocesses_next_line(wait->children)) == NULL)
        if (!keep_waiting(wait, error))
            return NULL;
    return line;
}

/* A task prolog may print lines too. */
static bool read_keys(struct fps_slurm_wait *wait, struct fps_sealing_key *keys, size_t tasks,
                      double max_seconds, GError **error)
{
    for (size_t count = 0; count < tasks;) {
        g_autofree char *line = fps_subprocesses_next_line(wait->children);
        if (line != NULL)
            count += fps_sealing_key_parse(line, &keys[count]);
        else if (fps_wall_seconds() > wait->since_seconds + max_seconds)
            return fps_fail(error, FPS_FAILED,
                            "only %zu of %zu tasks have started under Slurm after %.0f s; is "
                            "flexps at the same path on every node?",
                            count, tasks, max_seconds);
        else if (!keep_waiting(wait, error))
            return false;
    }
    return true;
}

static bool write_all(struct fps_slurm_wait *wait, const char *text, double max_seconds,
                      GError **error)
{
    while (*(text = fps_subprocesses_write(wait->children, text)) != '\0') {
        if (fps_wall_seconds() > wait->since_seconds + max_seconds)
            return fps_fail(error, FPS_FAILED, "srun has not taken its tasks' input after %.0f s",
                            max_seconds);
        if (!keep_waiting(wait, error))
            return false;
    }
    return true;
}

bool fps_slurm_send_secrets(struct fps_slurm_wait *wait, const char *secrets, size_t tasks,
                            double max_seconds, GError **error)
{
    g_autofree struct fps_sealing_key *keys = g_new(struct fps_sealing_key, tasks);
    if (!read_keys(wait, keys, tasks, max_seconds, error))
        return false;
    g_autofree char *sealed = fps_seal(secrets, keys, tasks, error);
    return sealed != NULL && write_all(wait, sealed, max_seconds, error);
}
