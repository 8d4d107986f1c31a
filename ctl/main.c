#include "apps/lib/blas.h"
#include "common/base/log.h"
#include "common/os/daemon.h"
#include "ctl/command_line.h"
#include "ctl/connect.h"
#include "ctl/options.h"
#include "ctl/ui/interrupt.h"
#include "ctl/ui/print.h"

#include <stdio.h>

static int exit_status(const GError *error)
{
    enum fps_status status = fps_error_status(error);
    return (int)(status <= FPS_DENIED ? status : FPS_FAILED);
}

int main(G_GNUC_UNUSED int argc, char **argv)
{
    fps_blas_keep_single_threaded();
    fps_process_start("flexpsctl");
    fps_interrupt_start();

    fps_ctl ctl = {0};
    g_autoptr(GError) error = NULL;
    const struct fps_command *command = fps_command_line_parse(&ctl, argv, &error);
    if (command != NULL && command->run(&ctl, &error) && (fflush(stdout) != 0 || ferror(stdout)))
        fps_set_errno(&error, FPS_FAILED, "cannot write to stdout");
    fps_ctl_disconnect(&ctl);
    fps_interrupt_defer(); /* or we might report an error that an interrupt caused */
    if (error != NULL) {
        fps_print_progress_end();
        if (ctl.options.json && !ctl.has_printed_result)
            fps_print_json(json_pack("{so si}", "error", fps_json_text(error->message), "status",
                                     exit_status(error)));
        fflush(stdout);
        fps_log("%s", error->message);
    }
    fps_options_clear(&ctl);
    return exit_status(error);
}
