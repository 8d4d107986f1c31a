/* flexpsctl drain and undrain */
#include "common/base/clock.h"
#include "ctl/commands/commands.h"
#include "ctl/connect.h"
#include "ctl/options.h"
#include "ctl/ui/print.h"

enum {
    POLL_MS = 50
};

/* A suspect daemon may yet come back with its share. */
static bool is_busy(const json_t *daemon, const char *share)
{
    const char *state = fps_json_text_at(daemon, "state");
    return strcmp(state, "draining") == 0 ||
           (strcmp(state, "suspect") == 0 && fps_json_number_at(daemon, share) > 0);
}

static const struct daemon_kind {
    enum fps_method list;
    const char *share, *takes;
} kinds[] = {{FPS_WORKER_LIST, "units", "work"}, {FPS_SERVER_LIST, "shards", "shards"}};

/* The entry of a worker or else a server, or of the one that is still busy if both have the name.
 * One that is not connected has the state "dead". */
static json_t *look_up(fps_ctl *ctl, const char *name, const struct daemon_kind **kind,
                       GError **error)
{
    g_autoptr(json_t) found = NULL;
    for (const struct daemon_kind *at = kinds; at < kinds + G_N_ELEMENTS(kinds); at++) {
        g_autoptr(json_t) all = fps_ctl_call_json(ctl, at->list, error);
        if (all == NULL)
            return NULL;
        for (size_t i = 0; i < json_array_size(all); i++) {
            json_t *daemon = json_array_get(all, i);
            if (strcmp(fps_json_text_at(daemon, "name"), name) != 0 ||
                (found != NULL && !is_busy(daemon, at->share)))
                continue;
            json_decref(found);
            found = json_incref(daemon);
            *kind = at;
        }
    }
    return found != NULL ? g_steal_pointer(&found)
                         : json_pack("{so ss}", "name", fps_json_text(name), "state", "dead");
}

static bool set_drained(fps_ctl *ctl, bool undo, GError **error)
{
    char *name = ctl->arguments[0];
    double timeout_seconds = 0;
    if (!fps_option_timeout(ctl, &timeout_seconds, error) || !fps_ctl_connect(ctl, error) ||
        !fps_call(&ctl->caller, FPS_WORKER_DRAIN, &(struct fps_drain){name, undo}, NULL,
                  FPS_BULK_MS, error))
        return false;
    g_autoptr(json_t) daemon = NULL;
    const struct daemon_kind *kind = kinds;
    bool waited = false;
    for (double began = fps_wall_seconds(); (daemon = look_up(ctl, name, &kind, error)) != NULL &&
                                            !undo && is_busy(daemon, kind->share);
         waited = true) {
        double left = fps_json_number_at(daemon, kind->share);
        if (fps_wall_seconds() - began >= timeout_seconds)
            return fps_fail(error, FPS_TIMEOUT,
                            "%s still has %.0f %s after %g s, and goes on draining", name, left,
                            kind->share, timeout_seconds);
        fps_print_progress("%s: handing over %.0f %s", name, left, kind->share);
        g_clear_pointer(&daemon, json_decref);
        g_usleep(POLL_MS * FPS_US_PER_MS);
    }
    fps_print_progress_end();
    if (waited && daemon != NULL && strcmp(fps_json_text_at(daemon, "state"), "dead") == 0)
        return fps_fail(error, FPS_FAILED,
                        "%s was lost before it had handed over its %s; its name stays drained",
                        name, kind->share);
    if (daemon != NULL && ctl->options.json)
        fps_print_json(json_incref(daemon));
    else if (daemon != NULL && undo)
        fps_print_line("%s takes %s again", name, kind->takes);
    else if (daemon != NULL)
        fps_print_line("%s is drained, and %s", name,
                       json_is_true(fps_json_at(daemon, "coordinator")) ? "goes on coordinating"
                                                                        : "can be stopped");
    return daemon != NULL;
}

bool fps_command_drain(fps_ctl *ctl, GError **error)
{
    return set_drained(ctl, false, error);
}

bool fps_command_undrain(fps_ctl *ctl, GError **error)
{
    return set_drained(ctl, true, error);
}
