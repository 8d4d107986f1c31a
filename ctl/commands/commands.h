/* The entry points of the commands of flexpsctl. To add one, declare it here and give it a row in
 * ctl/command_line.c. */
#pragma once

#include "ctl/ctl.h"

/* A command's error gives the exit status. */
typedef bool fps_command_fn(fps_ctl *ctl, GError **error);

fps_command_fn fps_command_run, fps_command_check, fps_command_schema, fps_command_predict,
    fps_command_jobs, fps_command_show, fps_command_wait, fps_command_cancel, fps_command_resume,
    fps_command_verify, fps_command_fetch, fps_command_events, fps_command_status,
    fps_command_workers, fps_command_servers, fps_command_generate, fps_command_drain,
    fps_command_undrain, fps_command_top, fps_command_report, fps_command_tls, fps_command_history,
    fps_command_reproduce, fps_command_export, fps_command_prune, fps_command_doctor,
    fps_command_slurm_task, fps_command_tables, fps_command_members, fps_command_tree,
    fps_command_stream, fps_command_backup, fps_command_promote, fps_command_users,
    fps_command_share;

/* The options of `generate`, for all kinds of data. */
#define FPS_GENERATOR_OPTIONS                                                                      \
    "scale degree directed users items ratings rank noise documents words topics length "          \
    "records features classes nonzeros site drift seed"
