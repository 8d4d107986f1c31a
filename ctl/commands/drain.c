/* flexpsctl drain and undrain */
#include "common/base/clock.h"
#include "ctl/commands/commands.h"
#include "ctl/connect.h"
#include "ctl/options.h"
#include "ctl/ui/print.h"

enum {
    POLL_MS = 50
};

/* The worker's entry in the list of workers, or one in the state "dead" if it is not connected. */
static json_t *look_up(fps_ctl *ctl, const char *name, GError **error)
{
    g_autoptr(json_t) workers = fps_ctl_call_json(ctl, FPS_WORKER_LIST, error);
    if (workers == NULL)
        return NULL;
    for (size_t i = 0; i < json_array_size(workers); i++)
        if (strcmp(fps_json_text_at(json_array_get(workers, i), "name"), name) == 0)
            return json_incref(json_array_get(workers, i));
    return json_pack("{so ss}", "name", fps_json_text(name), "state", "dead");
}

/* A suspect worker may yet come back with its units. */
static bool is_busy(const json_t *worker)
{
    const char *state = fps_json_text_at(worker, "state");
    return strcmp(state, "draining") == 0 ||
           (strcmp(state, "suspect") == 0 && fps_json_number_at(worker, "units") > 0);
}

static bool set_drained(fps_ctl *ctl, bool undo, GError **error)
{
    char *name = ctl->arguments[0];
    double timeout_seconds = 0;
    if (!fps_option_timeout(ctl, &timeout_seconds, error) || !fps_ctl_connect(ctl, error) ||
        !fps_call(&ctl->caller, FPS_WORKER_DRAIN, &(struct fps_drain){name, undo}, NULL,
                  FPS_BULK_MS, error))
        return false;
    g_autoptr(json_t) worker = NULL;
    bool waited = false;
    for (double began = fps_wall_seconds();
         (worker = look_up(ctl, name, error)) != NULL && !undo && is_busy(worker); waited = true) {
        if (fps_wall_seconds() - began >= timeout_seconds)
            return fps_fail(error, FPS_TIMEOUT,
                            "%s still has %.0f units after %g s, and goes on draining", name,
                            fps_json_number_at(worker, "units"), timeout_seconds);
        fps_print_progress("%s: handing over %.0f units", name,
                           fps_json_number_at(worker, "units"));
        g_clear_pointer(&worker, json_decref);
        g_usleep(POLL_MS * FPS_US_PER_MS);
    }
    fps_print_progress_end();
    if (waited && worker != NULL && strcmp(fps_json_text_at(worker, "state"), "dead") == 0)
        return fps_fail(error, FPS_FAILED,
                        "%s was lost before it had handed over its units; its name stays drained",
                        name);
    if (worker != NULL && ctl->options.json)
        fps_print_json(json_incref(worker));
    else if (worker != NULL)
        fps_print_line("%s %s", name, undo ? "takes work again" : "is drained, and can be stopped");
    return worker != NULL;
}

bool fps_command_drain(fps_ctl *ctl, GError **error)
{
    return set_drained(ctl, false, error);
}

bool fps_command_undrain(fps_ctl *ctl, GError **error)
{
    return set_drained(ctl, true, error);
}
