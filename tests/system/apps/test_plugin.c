/* A plug-in for tests, built as trial.so. It adds `step` to each row. At the parameter "cy" it also
 * injects the fault that the param `fault` picks. */
#include "tests/system/apps/test_plugin.h"

#include <flexps-plugin.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef TEST_PLUGIN_ABI
#define TEST_PLUGIN_ABI FLEXPS_PLUGIN_ABI
#endif

static int check_inheritance(struct flexps_call *call)
{
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    if (sigismember(&blocked, SIGTERM) || getenv("TRIAL_SECRET") != NULL)
        return flexps_fail(call, "inherited a blocked signal or the environment");
    struct stat file, own_folder = {0};
    stat("/proc/self", &own_folder); /* the sandbox holds it open */
    for (int fd = 4; fd < 256; fd++)
        if (fstat(fd, &file) == 0 && file.st_ino != own_folder.st_ino)
            return flexps_fail(call, "inherited descriptor %d", fd);
    return 0;
}

static void hang(void)
{
    printf("hanging in process %d\n", (int)getpid());
    for (;;)
        pause();
}

static int misbehave(struct flexps_call *call, double *row)
{
    switch ((enum plugin_fault)call->params[0]) {
    case FAULT_NONE:
        printf("hello from %s\n", call->id);
        return check_inheritance(call);
    case FAULT_CRASH:
        return raise(SIGSEGV);
    case FAULT_EXIT:
        exit(0);
    case FAULT_WRITE:
        *(volatile double *)call->table = 1;
        break;
    case FAULT_NAN:
        row[0] = NAN;
        break;
    case FAULT_METRIC:
        call->metrics[0] = INFINITY;
        break;
    case FAULT_ERROR:
    case FAULT_ERROR_AND_HANG:
        return flexps_fail(call, "%zu records are too many", call->record_count);
    case FAULT_HANG:
        hang();
        break;
    case FAULT_KILL_WORKER:
        return call->iteration >= 2 && access("mended", F_OK) != 0 ? kill(getppid(), SIGKILL) : 0;
    }
    return 0;
}

static int init(struct flexps_call *call, double *row)
{
    row[0] = (double)strlen(call->id);
    return 0;
}

static int update(struct flexps_call *call, double *row)
{
    row[0] += call->params[1];
    call->metrics[0] = (double)call->iteration;
    if (call->params[0] == FAULT_ERROR_AND_HANG && strcmp(call->id, "bo") == 0)
        hang();
    return strcmp(call->id, "cy") == 0 ? misbehave(call, row) : 0;
}

const struct flexps_plugin flexps_plugin = {
    .abi = TEST_PLUGIN_ABI,
    .width = 1,
    .init = init,
    .update = update,
    .params = {{.name = "fault"}, {"step", .fallback = 1, .least = 0, .most = 10}},
    .metrics = {"turns"},
};
