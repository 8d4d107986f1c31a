#include "apps/lib/blas.h"
#include "common/base/log.h"
#include "common/os/daemon.h"
#include "common/os/memory/heap_budget.h"
#include "common/os/memory/out_of_memory.h"
#include "common/os/memory/thrashing.h"
#include "ctl/command_line.h"
#include "ctl/connect.h"
#include "ctl/options.h"
#include "ctl/ui/interrupt.h"
#include "ctl/ui/print.h"

#include <stdio.h>
#include <unistd.h>

static int exit_status(const GError *error)
{
    enum fps_status status = fps_error_status(error);
    return (int)(status <= FPS_DENIED ? status : FPS_FAILED);
}

static void print_json_error(const fps_ctl *ctl, const char *message, int status)
{
    if (ctl->options.json && !ctl->has_printed_result)
        fps_print_json(json_pack("{so si}", "error", fps_json_text(message), "status", status));
    fflush(stdout);
}

/* Running out of memory cleans up as an interrupt does. This is the last step of that. */
static void exit_if_out_of_memory(void *ctl)
{
    if (fps_out_of_memory_message() == NULL)
        return;
    print_json_error(ctl, fps_out_of_memory_message(), FPS_FAILED);
    _exit(FPS_FAILED);
}

int main(G_GNUC_UNUSED int argc, char **argv)
{
    fps_blas_keep_single_threaded();
    fps_process_start("flexpsctl");
    fps_heap_budget_set(0);
    fps_interrupt_start();

    fps_ctl ctl = {0};
    fps_interrupt_add(exit_if_out_of_memory, &ctl);
    fps_out_of_memory_use_sigterm();
    fps_thrashing_watch();
    g_autoptr(GError) error = NULL;
    const struct fps_command *command = fps_command_line_parse(&ctl, argv, &error);
    if (command != NULL && command->run(&ctl, &error) && (fflush(stdout) != 0 || ferror(stdout)))
        fps_set_errno(&error, FPS_FAILED, "cannot write to stdout");
    fps_ctl_disconnect(&ctl);
    fps_interrupt_defer(); /* or we might report an error that an interrupt caused */
    if (error != NULL) {
        fps_print_progress_end();
        print_json_error(&ctl, error->message, exit_status(error));
        fps_log("%s", error->message);
    }
    fps_options_clear(&ctl);
    return exit_status(error);
}
