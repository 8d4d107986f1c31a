#include "ctl/launch/slurm.h"

#include "common/base/clock.h"
#include "ctl/launch/slurm_io.h"
#include "ctl/ui/print.h"
#include "proto/net/address.h"

#include <math.h>

enum {
    RETRY_TIMEOUT_MS = 20000,
};

struct launch {
    fps_ctl *remote;
    const fps_job_runner *runner;
    double deadline_seconds;
    char *job_id;
    char *node, *address; /* the server's */
    char *url;
};

/* Set under sbatch and salloc. */
static const char *current_allocation(void)
{
    const char *id = g_getenv("SLURM_JOB_ID");
    return id != NULL && *id != '\0' ? id : NULL;
}

/* --workers and --threads decide how many tasks run, whatever was allocated. */
static bool check_option(const fps_ctl *ctl, const char *option, GError **error)
{
    if (current_allocation() != NULL)
        return fps_fail(error, FPS_INVALID,
                        "--slurm-option is for a new allocation, and this runs inside job %s",
                        current_allocation());
    if (*option != '-')
        return fps_fail(error, FPS_INVALID,
                        "--slurm-option: expected an option with its value in one word, as in "
                        "--time=30, not \"%s\"",
                        option);
    if (g_regex_match_simple("^(-[nc]|--ntasks=|--cpus-per-task)", option, G_REGEX_RAW, 0))
        return fps_fail(error, FPS_INVALID,
                        "--slurm-option: give --workers and --threads in place of %s", option);
    return ctl->options.workers != NULL ||
           !g_regex_match_simple("^(-N|--nodes|--ntasks-per)", option, G_REGEX_RAW, 0) ||
           fps_fail(error, FPS_INVALID,
                    "--slurm-option: %s only spreads the workers; give their number with --workers",
                    option);
}

bool fps_slurm_check(const fps_ctl *ctl, GError **error)
{
    for (const char *const *name = (const char *const[]){"salloc", "srun", "sinfo", "squeue", NULL};
         *name != NULL; name++) {
        g_autofree char *path = g_find_program_in_path(*name);
        if (path == NULL)
            return fps_fail(
                error, FPS_INVALID,
                "--slurm needs %s, which is not on PATH; run this where Slurm jobs are submitted",
                *name);
    }
    for (char **option = ctl->options.slurm_option; option != NULL && *option != NULL; option++)
        if (!check_option(ctl, *option, error))
            return false;
    return true;
}

/* The minimum in a variable that holds a number or a list such as "72(x2),36". 0 outside an
 * allocation. */
static uint64_t min_from_env(const char *variable)
{
    const char *text = current_allocation() != NULL ? g_getenv(variable) : NULL;
    g_auto(GStrv) items = g_strsplit(text != NULL && *text != '\0' ? text : "0", ",", -1);
    uint64_t min = UINT64_MAX;
    for (char **item = items; *item != NULL; item++)
        min = MIN(min, g_ascii_strtoull(*item, NULL, 10));
    return min;
}

struct fps_cluster_size fps_slurm_allocation(void)
{
    struct fps_cluster_size size = {.workers = min_from_env("SLURM_NTASKS"),
                                    .threads = min_from_env("SLURM_CPUS_PER_TASK")};
    if (size.workers == 0)
        size = (struct fps_cluster_size){
            .workers = min_from_env("SLURM_JOB_NUM_NODES"),
            .threads = size.threads > 0 ? size.threads : min_from_env("SLURM_JOB_CPUS_PER_NODE")};
    size.threads = MIN(size.threads, FPS_MAX_WORKER_THREADS);
    return size;
}

static void add_arg(GStrvBuilder *args, const char *format, ...) G_GNUC_PRINTF(2, 3);
static void add_arg(GStrvBuilder *args, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *arg = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_strv_builder_add(args, arg);
}

static void add_size(GStrvBuilder *args, struct fps_cluster_size size)
{
    add_arg(args, "--ntasks=%" G_GUINT64_FORMAT, size.workers);
    add_arg(args, "--cpus-per-task=%" G_GUINT64_FORMAT, size.threads);
}

static bool start_task(const struct launch *launch, GStrvBuilder *args, const char *task,
                       struct fps_spawn_options options, GError **error)
{
    g_autofree char *self = fps_program_path("flexpsctl");
    g_strv_builder_add_many(args, self, "slurm-task", task, NULL);
    g_auto(GStrv) argv = g_strv_builder_end(args);
    options.argv = (const char *const *)argv;
    return fps_subprocesses_spawn(launch->remote->daemons, &options, error);
}

static struct fps_slurm_wait wait_for(const struct launch *launch, const char *what)
{
    return (struct fps_slurm_wait){launch->remote->daemons, launch->runner->job->name, what,
                                   launch->deadline_seconds, .since_seconds = fps_wall_seconds()};
}

static bool allocate(struct launch *launch, GError **error)
{
    if ((launch->job_id = g_strdup(current_allocation())) != NULL)
        return true;
    g_autoptr(GStrvBuilder) args = g_strv_builder_new();
    g_strv_builder_add(args, "salloc");
    g_autofree char *name = g_strcanon(g_strdup(launch->runner->job->name),
                                       G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-", '_');
    add_arg(args, "--job-name=flexps-%s", name);
    add_size(args, launch->runner->size);
    if (launch->remote->options.slurm_option != NULL)
        g_strv_builder_addv(args, (const char **)launch->remote->options.slurm_option);
    /* This also ends a wait in the queue. After SIGTERM, salloc can spin for ever. */
    struct fps_spawn_options options = {"the Slurm allocation", .has_input = true,
                                        .stop_signal = SIGHUP};
    struct fps_slurm_wait wait = wait_for(launch, "Slurm to grant an allocation");
    return start_task(launch, args, "allocation", options, error) &&
           (launch->job_id = fps_slurm_read_line(&wait, error)) != NULL;
}

/* The first line that a command prints. */
static char *query_slurm(const char *const *argv, GError **error)
{
    g_autofree char *out = NULL;
    g_autofree char *err = NULL;
    g_auto(GStrv) environment = fps_child_environment();
    if (!g_spawn_sync(NULL, (char **)argv, environment, G_SPAWN_SEARCH_PATH, NULL, NULL, &out, &err,
                      NULL, error))
        return NULL;
    if (*g_strstrip(out) != '\0')
        return g_strndup(out, strcspn(out, "\n"));
    fps_set_error(error, FPS_FAILED, "%s does not know the allocation: %s", argv[0],
                  g_strstrip(err));
    return NULL;
}

/* Slurm's own address for a node is one that the other nodes can reach. */
static bool choose_node(struct launch *launch, GError **error)
{
    g_autofree char *jobs = g_strconcat("--jobs=", launch->job_id, NULL);
    g_autofree char *list = query_slurm(
        (const char *const[]){"squeue", "--noheader", "--format=%N", jobs, NULL}, error);
    g_autofree char *nodes = list != NULL ? g_strconcat("--nodes=", list, NULL) : NULL;
    launch->node = nodes != NULL
                       ? query_slurm((const char *const[]){"sinfo", "--noheader", "--all", "--Node",
                                                           "--format=%N %o", nodes, NULL},
                                     error)
                       : NULL;
    if (launch->node == NULL)
        return false;
    char *space = strchr(launch->node, ' ');
    const char *host = space != NULL ? space + 1 : launch->node;
    launch->address =
        g_strdup_printf(strchr(host, ':') != NULL ? "tls+tcp://[%s]:0" : "tls+tcp://%s:0", host);
    if (space != NULL)
        *space = '\0';
    return fps_address_check(launch->address, error);
}

/* The server shares its CPUs with the workers, since they take turns. srun is never signalled,
 * because it would kill its tasks before they have cleared up. */
static GStrvBuilder *srun(const struct launch *launch)
{
    GStrvBuilder *args = g_strv_builder_new();
    g_strv_builder_add_many(args, "srun", "--overlap", "--input=all", "--unbuffered",
                            "--export=ALL", "--chdir=/", "--mpi=none", "--kill-on-bad-exit=0",
                            "--wait=0", NULL);
    add_arg(args, "--jobid=%s", launch->job_id);
    return args;
}

static bool start_server(struct launch *launch, GError **error)
{
    const char *listen = fps_address_is_local(launch->address)  ? launch->address
                         : strchr(launch->address, '[') != NULL ? "tls+tcp://[::]:0"
                                                                : "tls+tcp://0.0.0.0:0";
    g_autofree char *input = fps_slurm_task_input(
        launch->remote->tmpdir, "server",
        json_pack("{s[ss]}", "listen", "ipc://" FPS_SLURM_SOCKET, listen), error);
    g_autoptr(GStrvBuilder) args = srun(launch);
    g_strv_builder_add_many(args, "--job-name=flexps-server", "--nodes=1", NULL);
    add_size(args, (struct fps_cluster_size){1, .threads = launch->runner->size.threads});
    add_arg(args, "--nodelist=%s", launch->node);
    struct fps_spawn_options options = {"the server under Slurm", .has_input = true};
    struct fps_slurm_wait wait = wait_for(launch, "its server to start");
    g_autofree char *port = input != NULL && start_task(launch, args, "server", options, error) &&
                                    fps_slurm_send_secrets(&wait, input, 1, INFINITY, error)
                                ? fps_slurm_read_line(&wait, error)
                                : NULL;
    uint64_t number = 0;
    if (port == NULL ||
        !(g_ascii_string_to_unsigned(port, 10, 1, UINT16_MAX, &number, NULL) ||
          fps_fail(error, FPS_FAILED, "expected the server's port from srun, not \"%s\"", port)))
        return false;
    launch->url = fps_address_with_port(launch->address, (int)number);
    return true;
}

static bool start_workers(const struct launch *launch, GError **error)
{
    const char *given = launch->remote->options.plugin_dir;
    g_autofree char *plugin_dir = given != NULL ? g_canonicalize_filename(given, NULL) : NULL;
    g_autofree char *input = fps_slurm_task_input(
        launch->remote->tmpdir, "worker",
        json_pack("{ss so ss si so}", "server", launch->url, "threads",
                  fps_json_count(launch->runner->size.threads), "cache_dir", "cache", "cache_bytes",
                  0, "plugin_dir", fps_json_text(plugin_dir)),
        error);
    g_autoptr(GStrvBuilder) args = srun(launch);
    g_strv_builder_add(args, "--job-name=flexps-worker");
    add_size(args, launch->runner->size);
    struct fps_spawn_options options = {"the workers under Slurm", .has_input = true};
    struct fps_slurm_wait wait = wait_for(launch, "its workers to start");
    return input != NULL && start_task(launch, args, "worker", options, error) &&
           fps_slurm_send_secrets(&wait, input, launch->runner->size.workers,
                                  FPS_SLURM_START_SECONDS, error);
}

bool fps_slurm_start(fps_ctl *remote, const fps_job_runner *runner, double timeout_seconds,
                     GError **error)
{
    if ((remote->tmpdir = fps_tmpdir_new(g_get_tmp_dir(), error)) == NULL)
        return false;
    remote->daemons = fps_subprocesses_new();
    remote->caller.retry_timeout_ms = RETRY_TIMEOUT_MS;
    struct launch launch = {remote, runner,
                            .deadline_seconds = fps_wall_seconds() + timeout_seconds};
    struct fps_credentials credentials = {0};
    bool ok = fps_slurm_make_secrets(remote->tmpdir, &credentials, error) &&
              allocate(&launch, error) && choose_node(&launch, error) &&
              start_server(&launch, error) && start_workers(&launch, error) &&
              fps_local_await_server(remote, launch.url, &credentials,
                                     launch.deadline_seconds - fps_wall_seconds(), error);
    g_free(launch.job_id);
    g_free(launch.node);
    g_free(launch.address);
    g_free(launch.url);
    return ok;
}
