/* A real program, started for a test or a benchmark. It does not depend on Check.
 *
 *     const char *argv[] = {"flexpsctl", "jobs", NULL};
 *     g_autoptr(test_process) process = test_process_start(
 *         &(struct test_launch){.argv = argv, .out_path = "jobs.txt"}, error);
 *     struct test_exit exit;
 *     if (process == NULL || !test_process_wait(process, 10, &exit, error))
 *         return false;
 */
#pragma once

#include "common/base/error.h"

#include <sys/resource.h>
#include <sys/types.h>

/* Only `argv` is required. Relative paths start at the caller's folder, not at `folder`. */
struct test_launch {
    const char *const *argv;        /* ends with NULL; a bare argv[0] is looked up in PATH */
    const char *const *environment; /* ends with NULL; NAME=VALUE sets, and NAME alone unsets */
    const char *folder;             /* where the program runs */
    const char *cgroup;             /* the folder of a cgroup, joined before exec */
    const char *network;            /* a network namespace, from test_hosts_network */
    const char *in_path;            /* each stream is /dev/null by default */
    const char *out_path;           /* emptied first; may be the same as err_path */
    const char *err_path;
};

struct test_exit {
    int status;          /* as a shell gives it: 128 + N after signal N */
    double wall_seconds; /* from the start until a wait saw the end */
    struct rusage usage; /* includes the children that the program waited for */
};

typedef struct test_process test_process;

/* The program leads a process group of its own, and is killed when the calling thread ends. */
test_process *test_process_start(const struct test_launch *launch, GError **error);

/* Kills the program, if it still runs, and waits for it. */
void test_process_free(test_process *process);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(test_process, test_process_free)

pid_t test_process_id(const test_process *process);

/* Signal the program, or its whole group as a terminal does. No effect once it was waited for. */
void test_process_signal(test_process *process, int signal_number);
void test_process_signal_group(test_process *process, int signal_number);

/* Fails with FPS_TIMEOUT, and leaves the program running, if it has not ended in time.
 * It may be called again, and with 0 seconds to ask without waiting. */
bool test_process_wait(test_process *process, double timeout_seconds, struct test_exit *result,
                       GError **error);

/* Starts a program and waits for it. One that outlasts the timeout is killed. */
bool test_process_run(const struct test_launch *launch, double timeout_seconds,
                      struct test_exit *result, GError **error);
