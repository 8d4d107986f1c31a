/* flexpsctl slurm-task: the tasks that salloc and srun start. Each runs until its stdin ends. A
 * daemon's task first prints a public key, and unseals its config and secrets from stdin into a
 * temporary folder. */

#include "common/os/memory/spill_buffer.h"
#include "ctl/commands/commands.h"
#include "ctl/connect.h"
#include "ctl/launch/sealing.h"
#include "ctl/launch/slurm.h"
#include "ctl/ui/print.h"
#include "proto/net/address.h"

#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

enum {
    POLL_MS = 100
};

static bool wait_for_eof(fps_ctl *ctl, GError **error)
{
    fflush(stdout);
    for (char byte = 0;;) {
        if (poll(&(struct pollfd){STDIN_FILENO, .events = POLLIN}, 1, POLL_MS) > 0 &&
            read(STDIN_FILENO, &byte, 1) <= 0)
            return true;
        if (ctl->daemons != NULL && !fps_subprocesses_check(ctl->daemons, error))
            return false;
    }
}

static json_t *receive_files(GError **error)
{
    struct fps_sealing_pair pair;
    g_autofree char *announcement = fps_sealing_pair_make(&pair);
    fps_print_line("%s", announcement);
    fflush(stdout);
    g_autofree char *text = fps_unseal(stdin, &pair, error);
    if (text == NULL) {
        g_prefix_error(error, "slurm-task, which is for run --slurm to start: ");
        return NULL;
    }
    g_autoptr(json_t) files = json_loads(text, 0, NULL);
    if (json_object_get(files, FPS_SLURM_CONFIG) != NULL)
        return g_steal_pointer(&files);
    fps_set_error(error, FPS_INVALID, "slurm-task got no settings");
    return NULL;
}

static bool unpack_files(fps_ctl *ctl, GError **error)
{
    g_autoptr(json_t) files = receive_files(error);
    if (files == NULL || (ctl->tmpdir = fps_tmpdir_new(fps_spill_dir(), error)) == NULL)
        return false;
    for (void *at = json_object_iter(files); at != NULL; at = json_object_iter_next(files, at)) {
        const char *name = json_object_iter_key(at),
                   *text = json_string_value(json_object_iter_value(at));
        if (text == NULL || strstr(name, "..") != NULL)
            return fps_fail(error, FPS_INVALID, "slurm-task cannot write \"%s\"", name);
        if (!fps_tmpdir_write(ctl->tmpdir, name, text, error))
            return false;
    }
    g_autofree char *folder = fps_tmpdir_path(ctl->tmpdir, NULL);
    return chdir(folder) == 0 || fps_fail_errno(error, FPS_FAILED, "%s", folder);
}

/* `name` is for a worker. */
static bool start_daemon(fps_ctl *ctl, const char *program, const char *name, GError **error)
{
    if (!unpack_files(ctl, error))
        return false;
    g_autofree char *path = fps_program_path(program);
    g_autofree char *label = g_strdup_printf("%s on %s", program, g_get_host_name());
    const char *argv[] = {path, "--config", FPS_SLURM_CONFIG, name != NULL ? "--name" : NULL,
                          name, NULL};
    ctl->daemons = fps_subprocesses_new();
    return fps_subprocesses_spawn(
        ctl->daemons, &(struct fps_spawn_options){label, argv, .stop_signal = SIGTERM}, error);
}

/* Prints the port that the system chose for the server. */
static bool print_port(fps_ctl *ctl, GError **error)
{
    g_autoptr(json_t) status =
        fps_local_await_server(ctl, "ipc://" FPS_SLURM_SOCKET, NULL, INFINITY, error)
            ? fps_ctl_call_json(ctl, FPS_SERVER_STATUS, error)
            : NULL;
    if (status != NULL)
        fps_print_line("%d", fps_address_port(json_string_value(
                                 json_array_get(fps_json_at(status, "listen"), 1))));
    return status != NULL;
}

bool fps_command_slurm_task(fps_ctl *ctl, GError **error)
{
    const char *task = ctl->arguments[0];
    const char *job_id = g_getenv("SLURM_JOB_ID"), *node = g_getenv("SLURMD_NODENAME"),
               *rank = g_getenv("SLURM_PROCID");
    if (job_id != NULL && strcmp(task, "allocation") == 0) {
        fps_print_line("%s", job_id);
        return wait_for_eof(ctl, error);
    }
    if (job_id != NULL && strcmp(task, "server") == 0)
        return start_daemon(ctl, "flexps-server", NULL, error) && print_port(ctl, error) &&
               wait_for_eof(ctl, error);
    if (node == NULL || rank == NULL || strcmp(task, "worker") != 0)
        return fps_fail(error, FPS_INVALID, "slurm-task is for run --slurm to start");
    g_autofree char *name = g_strdup_printf("%.48s-%.8s", node, rank);
    return start_daemon(ctl, "flexps-worker", name, error) && wait_for_eof(ctl, error);
}
