/* Runs our programs from command lines, as a user would type them, in the test's scratch folder.
 *
 *     command_run(0, "flexpsctl generate graph --output %s", path);
 *     assert_refused(2, "no such file", "FLEXPS_TOKEN_FILE=gone flexpsctl jobs --server %s", url);
 *
 * A line is split like a shell's, and may begin with NAME=VALUE words. A program that is not ours
 * has "!" in front. Everything that these functions return lasts until the test ends, and whatever
 * goes wrong fails the test. */
#pragma once

#include "common/base/clock.h"
#include "common/base/json.h"
#include "tests/support/process.h"
#include "tests/support/support.h"

/* Only a hang should reach this, on however slow a machine. */
#define AWAIT_TIMEOUT_SECONDS 90.0

/* Polls until the condition holds, and fails the test after AWAIT_TIMEOUT_SECONDS. */
#define AWAIT(condition)                                                                           \
    for (double awaited_since = fps_wall_seconds(); !(condition);)                                 \
    system_pause(awaited_since, #condition, __FILE__, __LINE__)
void system_pause(double since_seconds, const char *condition, const char *file, int line);

/* A case whose tests run in their scratch folder, which is also the home of all that they start.
 * After each test, what still runs must exit 0 on SIGTERM, no sanitizer may have reported an error,
 * and no program may have left a process behind. */
TCase *system_case(Suite *suite, const char *name);

/* Waits for the processes that ended commands left behind, and counts them. No command may run. */
unsigned system_reap_orphans(void);

struct command {
    const char *line;
    const char *out_path, *err_path;
    test_process *process;
    bool finished;
    const char *out, *err; /* once finished */
};

/* Takes `in_path`, `err_path`, `cgroup` and `network` from `launch`. */
struct command *command_launch(struct test_launch launch, const char *line);
#define command_start(...) command_launch((struct test_launch){0}, test_format(__VA_ARGS__))

/* Waits for the command to end with this status, and returns it. */
struct command *command_finish(struct command *command, int status);
#define command_run(status, ...) command_finish(command_start(__VA_ARGS__), (status))

/* As command_finish, and all that it printed is one line on stderr that holds `part`. */
void command_finish_refused(struct command *command, int status, const char *part);
#define assert_refused(status, part, ...)                                                          \
    command_finish_refused(command_start(__VA_ARGS__), (status), (part))

/* Each returns once the signal has taken effect. A stopped command must exit 0. */
void command_stop(struct command *command);
void command_kill(struct command *command);
void command_freeze(struct command *command);
void command_thaw(struct command *command);

/* Presses Ctrl-C, and expects status 130. */
struct command *command_interrupt(struct command *command);

/* Waits until the running command has printed `part` on either stream. */
void command_await_text(struct command *command, const char *part);

/* One JSON value, with nothing after it. */
json_t *system_json(const char *text);

/* The first object in `array` whose member `key` is this text, or NULL. */
json_t *system_json_find(const json_t *array, const char *key, const char *text);

#define assert_member(object, path, text) ck_assert_str_eq(fps_json_text_at((object), (path)), text)
#define assert_number(object, path, value)                                                         \
    ck_assert_double_eq(fps_json_number_at((object), (path)), value)
