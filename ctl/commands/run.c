/* flexpsctl run, which runs a job file and writes its output folder. */
#include "ctl/commands/commands.h"
#include "ctl/connect.h"
#include "ctl/job/output.h"
#include "ctl/job/runner.h"

bool fps_command_run(fps_ctl *ctl, GError **error)
{
    if (!fps_ctl_check_server_option(ctl, error) || !fps_job_runner_check_options(ctl, error))
        return false;
    g_autoptr(fps_job) job =
        fps_job_load(ctl->arguments[0], (const char *const *)ctl->options.set, error);
    if (job == NULL)
        return false;
    g_autofree char *output = fps_output_path(ctl, job->output, job->name);
    g_auto(fps_job_runner) runner = {job, job, .output = output};
    return fps_job_runner_open(ctl, &runner, error) && fps_job_runner_run(ctl, &runner, error);
}
