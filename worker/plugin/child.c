#include "worker/plugin/child.h"

#include "apps/plugin/unit.h"
#include "common/base/random.h"
#include "worker/plugin/load.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

struct mapping {
    void *at;
    size_t size_bytes;
};

/* At file scope for the signal handler. */
static struct mapping table, input;
static struct fps_plugin_shm *shm;

static struct mapping map(int fd, int protection)
{
    struct stat file;
    void *at = fstat(fd, &file) == 0
                   ? mmap(NULL, (size_t)file.st_size, protection, MAP_SHARED, fd, 0)
                   : MAP_FAILED;
    close(fd);
    return at != MAP_FAILED ? (struct mapping){at, (size_t)file.st_size} : (struct mapping){0};
}

static bool holds(struct mapping mapping, const void *address)
{
    return (uintptr_t)address - (uintptr_t)mapping.at < mapping.size_bytes;
}

static void on_fault(int number, siginfo_t *fault, G_GNUC_UNUSED void *context)
{
    shm->wrote_input = fault->si_code == SEGV_ACCERR &&
                       (holds(table, fault->si_addr) || holds(input, fault->si_addr));
    signal(number, SIG_DFL);
    raise(number);
}

static bool attach(void)
{
    table = map(FPS_TABLE_FD, PROT_READ);
    input = map(FPS_UNIT_FD, PROT_READ);
    shm = map(FPS_SHM_FD, PROT_READ | PROT_WRITE).at;
    fcntl(FPS_WAKEUP_FD, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_NAME, "flexps-plugin");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (table.at == NULL || input.at == NULL || shm == NULL || getppid() != shm->worker)
        return false;
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    return true;
}

static bool check_finite(const double *values, size_t count, const char *noun, GError **error)
{
    for (size_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return fps_fail(error, FPS_FAILED, "gave %s in %s[%zu]",
                            isnan(values[i]) ? "NaN" : "an infinity", noun, i);
    return true;
}

static bool call_function(flexps_function *function, struct flexps_call *call, double *row,
                          GError **error)
{
    char message[FLEXPS_MESSAGE_BYTES];
    message[0] = '\0';
    call->message = message;
    int status = function(call, row);
    call->message = NULL;
    if (status != 0 && message[0] == '\0')
        return fps_fail(error, FPS_FAILED, "returned %d", status);
    if (status != 0)
        return fps_fail(error, FPS_FAILED, "%.*s", FLEXPS_MESSAGE_BYTES, message);
    return check_finite(row, shm->width, "row", error) &&
           check_finite(call->metrics, FLEXPS_MOST_METRICS, "metrics", error);
}

static bool first_row(const struct flexps_plugin *plugin, struct flexps_call *call,
                      const double *earlier, double *row, GError **error)
{
    if (shm->resumes && !isnan(earlier[0])) {
        memcpy(row, earlier, shm->width * sizeof *row);
        return true;
    }
    memset(row, 0, shm->width * sizeof *row);
    return plugin->init == NULL || call_function(plugin->init, call, row, error);
}

static bool next_row(const struct flexps_plugin *plugin, struct flexps_call *call,
                     const double *earlier, double *row, GError **error)
{
    size_t row_bytes = shm->width * sizeof *row;
    memcpy(row, earlier, row_bytes);
    call->table = table.at;
    if (!call_function(plugin->update, call, row, error))
        return false;
    shm->changed_rows += memcmp((const void *)row, (const void *)earlier, row_bytes) != 0;
    for (size_t i = 0; i < FLEXPS_MOST_METRICS; i++)
        shm->metrics[i] += call->metrics[i];
    return true;
}

static bool run_unit(const struct fps_loaded_plugin *loaded, GError **error)
{
    struct fps_plugin_unit rest = fps_plugin_unit_view(input.at);
    shm->changed_rows = 0;
    memset(shm->metrics, 0, sizeof shm->metrics);
    for (uint32_t p = 0; p < rest.shape.parameters; p++) {
        uint32_t index = rest.shape.first + p;
        struct flexps_call call = {
            .id = rest.ids,
            .index = index,
            .iteration = shm->iteration,
            .records = rest.records,
            .record_count = rest.counts[p],
            .rows = shm->rows,
            .width = shm->width,
            .params = loaded->params,
            .random_state = fps_random_stream(shm->seed, shm->iteration, index).state,
        };
        const double *earlier = (const double *)table.at + index * shm->width;
        shm->parameter = p;
        if (!(shm->iteration == 0 ? first_row : next_row)(loaded->plugin, &call, earlier,
                                                          shm->cells + p * shm->width, error))
            return false;
        rest.ids += strlen(rest.ids) + 1;
        rest.records += rest.counts[p];
    }
    shm->parameter = FPS_NO_PARAMETER;
    return true;
}

/* Of all threads, since a plug-in may start its own. */
static double process_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Wakes the worker, and waits for its next request. */
static bool reply_and_wait(const GError *error)
{
    if (error != NULL)
        g_strlcpy(shm->failure, error->message, sizeof shm->failure);
    char byte = 0;
    return TEMP_FAILURE_RETRY(write(FPS_WAKEUP_FD, &byte, 1)) == 1 &&
           TEMP_FAILURE_RETRY(read(FPS_WAKEUP_FD, &byte, 1)) == 1 && error == NULL;
}

/* Ends the list of readable paths in place. */
static bool parse_access(char **words, struct fps_plugin_access *access)
{
    access->sandbox = g_str_equal(words[0], "off") ? FPS_SANDBOX_OFF : FPS_SANDBOX_ON;
    access->readable = ++words;
    while (*words != NULL && !g_str_equal(*words, FPS_WRITABLE_ARGUMENT))
        words++;
    if (*words == NULL)
        return false;
    *words = NULL;
    access->writable = words + 1;
    return true;
}

int fps_plugin_serve(char **arguments)
{
    struct fps_plugin_access access;
    const char *own_params = map(FPS_PARAMS_FD, PROT_READ).at;
    if (own_params == NULL || g_strv_length(arguments) < 2 ||
        !parse_access(arguments + 1, &access) || !attach())
        return EXIT_FAILURE;
    g_autoptr(GError) error = NULL;
    struct fps_loaded_plugin loaded = {0};
    bool ok = fps_plugin_load(arguments[0], own_params, &access, shm, &loaded, &error);
    while (reply_and_wait(error) && ok) {
        double began = process_seconds();
        ok = run_unit(&loaded, &error);
        shm->cpu_seconds = process_seconds() - began;
    }
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
