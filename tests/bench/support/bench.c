#include "tests/bench/support/bench.h"
#include "common/store/atomic_file.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    CORES = 2,
    TIMEOUT_SECONDS = 1800,
    MAX_PAUSE_MS = 200,
};

static GPtrArray *strings;
static const char *build_folder, *scratch;

void bench_die(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *message = g_strdup_vprintf(format, args);
    va_end(args);
    fprintf(stderr, "%s\n", message);
    exit(EXIT_FAILURE);
}

static const char *keep(char *text)
{
    if (strings == NULL)
        strings = g_ptr_array_new();
    g_ptr_array_add(strings, text);
    return text;
}

const char *bench_format(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = g_strdup_vprintf(format, args);
    va_end(args);
    return keep(text);
}

const char *bench_read(const char *path)
{
    char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        bench_die("cannot read %s", path);
    return keep(text);
}

void bench_write(const char *path, const char *text)
{
    if (!g_file_set_contents(path, text, -1, NULL))
        bench_die("cannot write %s", path);
}

void bench_remove(const char *path)
{
    fps_remove_tree(path);
}

static void remove_scratch(void)
{
    bench_remove(scratch);
}

static void confine_to_two_cores(void)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0 || CPU_COUNT(&cores) < CORES)
        bench_die("the benchmarks need %d cores", CORES);
    for (size_t core = CPU_SETSIZE; CPU_COUNT(&cores) > CORES;) {
        core--;
        CPU_CLR(core, &cores);
    }
    sched_setaffinity(0, sizeof cores, &cores);
}

void bench_start(const char *title)
{
    confine_to_two_cores();
    build_folder = keep(g_get_current_dir());
    g_setenv("PATH",
             bench_format("%s:%s/tests/bench:%s/tests/bench/peers:%s", build_folder, build_folder,
                          build_folder, g_getenv("PATH")),
             TRUE);
    g_setenv("OMP_NUM_THREADS", "2", TRUE);
    /* On a disk, as a user's state folder is; /tmp may be in memory. */
    scratch = g_mkdtemp((char *)bench_format("/var/tmp/flexps-bench-XXXXXX"));
    if (scratch == NULL || chdir(scratch) != 0)
        bench_die("cannot make a scratch folder in /var/tmp");
    atexit(remove_scratch);
    setvbuf(stdout, NULL, _IOLBF, 0);
    printf("%s\n", title);
}

const char *bench_build_path(const char *name)
{
    return keep(g_canonicalize_filename(name, build_folder));
}

const char *bench_env_path(const char *variable)
{
    const char *path = g_getenv(variable);
    return path != NULL && *path != '\0' ? bench_build_path(path) : NULL;
}

test_process *bench_daemon(struct test_launch launch)
{
    g_autoptr(GError) error = NULL;
    test_process *process = test_process_start(&launch, &error);
    if (process == NULL)
        bench_die("%s", error->message);
    return process;
}

void bench_stop(test_process **daemon, int signal_number)
{
    struct test_exit result;
    if (*daemon == NULL)
        return;
    test_process_signal(*daemon, signal_number);
    test_process_wait(*daemon, TIMEOUT_SECONDS, &result, NULL);
    g_clear_pointer(daemon, test_process_free);
}

void bench_pause(const char *what, int *polls)
{
    if (++*polls > TIMEOUT_SECONDS * 1000 / MAX_PAUSE_MS)
        bench_die("gave up waiting for %s", what);
    g_usleep((gulong)MIN(*polls, MAX_PAUSE_MS) * 1000);
}

static test_process *launch(const char *const *argv)
{
    return bench_daemon(
        (struct test_launch){argv, .out_path = "stdout.txt", .err_path = "stderr.txt"});
}

static void require_success(const char *const *argv, const struct test_exit *result)
{
    if (result->status != 0)
        bench_die("%s ended with status %d: %s", argv[0], result->status, bench_read("stderr.txt"));
}

double bench_run(const char *const *argv, const char **output)
{
    g_autoptr(test_process) process = launch(argv);
    struct test_exit result;
    if (!test_process_wait(process, TIMEOUT_SECONDS, &result, NULL))
        bench_die("%s did not end", argv[0]);
    require_success(argv, &result);
    if (output != NULL)
        *output = bench_read("stdout.txt");
    return result.wall_seconds;
}

json_t *bench_flexpsctl(const char *const *arguments, double *wall_seconds)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "flexpsctl", "--json", NULL);
    g_strv_builder_addv(builder, (const char **)arguments);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    const char *output = NULL;
    double seconds = bench_run((const char *const *)argv, &output);
    if (wall_seconds != NULL)
        *wall_seconds = seconds;
    return json_loads(output, 0, NULL);
}

/* Notes the peak of a process and of its descendants in `peaks`, by process id. */
static void sample_peaks(int pid, GHashTable *peaks)
{
    g_autofree char *status_path = g_strdup_printf("/proc/%d/status", pid);
    g_autofree char *children_path = g_strdup_printf("/proc/%d/task/%d/children", pid, pid);
    g_autofree char *status = NULL;
    g_autofree char *children = NULL;
    if (g_file_get_contents(status_path, &status, NULL, NULL) && strstr(status, "VmHWM:") != NULL)
        g_hash_table_insert(peaks, GINT_TO_POINTER(pid),
                            GSIZE_TO_POINTER((size_t)bench_number_after(status, "VmHWM:")));
    if (!g_file_get_contents(children_path, &children, NULL, NULL))
        return;
    char *at = children;
    for (long child; (child = strtol(at, &at, 10)) > 0;)
        sample_peaks((int)child, peaks);
}

double bench_peak_bytes(const char *const *argv)
{
    g_autoptr(test_process) process = launch(argv);
    g_autoptr(GHashTable) peaks = g_hash_table_new(NULL, NULL);
    struct test_exit result;
    while (!test_process_wait(process, 0.002, &result, NULL))
        sample_peaks(test_process_id(process), peaks);
    require_success(argv, &result);
    double kibibytes = 0;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, peaks);
    for (void *peak; g_hash_table_iter_next(&iterator, NULL, &peak);)
        kibibytes += (double)GPOINTER_TO_SIZE(peak);
    return kibibytes * 1024;
}

static double status_bytes(const test_process *process, const char *label)
{
    const char *status = bench_read(bench_format("/proc/%d/status", test_process_id(process)));
    return 1024 * bench_number_after(status, label);
}

double bench_resident_bytes(const test_process *process)
{
    return status_bytes(process, "VmRSS:");
}

double bench_peak_resident_bytes(const test_process *process)
{
    return status_bytes(process, "VmHWM:");
}

double bench_number_after(const char *output, const char *label)
{
    const char *found = g_strrstr(output, label);
    if (found == NULL)
        bench_die("no \"%s\" in: %s", label, output);
    return g_ascii_strtod(found + strlen(label), NULL);
}

void bench_add(struct bench_samples *samples, double value)
{
    *fps_list_add(samples->values) = value;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double bench_quantile(struct bench_samples *samples, double share)
{
    size_t count = samples->values.count;
    if (count == 0)
        bench_die("there are no samples");
    const double *sorted = samples->values.at;
    qsort(samples->values.at, count, sizeof(double), ascending);
    double place = share * (double)(count - 1);
    size_t below = (size_t)place;
    double value = sorted[below] +
                   (place - (double)below) * (sorted[MIN(below + 1, count - 1)] - sorted[below]);
    fps_list_clear(samples->values);
    return value;
}

double bench_median(struct bench_samples *samples)
{
    return bench_quantile(samples, 0.5);
}

void bench_report(const char *what, const char *unit, double ours, double other, double target)
{
    printf("  %-46s %8.4g %-2s against %8.4g %-2s = %6.3f   target %-5g %s\n", what, ours, unit,
           other, unit, ours / other, target, ours / other <= target ? "met" : "MISSED");
}
