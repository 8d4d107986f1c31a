#include "ctl/ui/top_frame.h"

#include "common/base/text.h"
#include "ctl/job/listing.h"
#include "ctl/ui/print.h"

#include <math.h>
#include <string.h>

enum {
    BAR_CELLS = 16,
    WIDTH_BESIDE_NAME = 46, /* of a worker's line, without its bar */
    MIN_NAME_WIDTH = 8,
};

static const char *const states_by_urgency[] = {"suspect", "dead", "slow", "ready"};

static size_t urgency_rank(const json_t *worker)
{
    size_t rank = 0;
    while (rank + 1 < G_N_ELEMENTS(states_by_urgency) &&
           strcmp(fps_json_text_at(worker, "state"), states_by_urgency[rank]) != 0)
        rank++;
    return rank;
}

static double speed_of(const json_t *worker)
{
    const json_t *speed = json_object_get(worker, "speed");
    return json_is_number(speed) ? json_number_value(speed) : INFINITY;
}

static int by_urgency(const void *a, const void *b)
{
    const json_t *first = *(json_t *const *)a, *second = *(json_t *const *)b;
    if (urgency_rank(first) != urgency_rank(second))
        return urgency_rank(first) < urgency_rank(second) ? -1 : 1;
    return (speed_of(first) > speed_of(second)) - (speed_of(first) < speed_of(second));
}

static void add_name(fps_grid *grid, const json_t *object, unsigned columns)
{
    int width = (int)columns - WIDTH_BESIDE_NAME - BAR_CELLS - 2;
    g_autofree char *name =
        fps_print_fit(fps_json_text_at(object, "name"), MAX(width, MIN_NAME_WIDTH));
    fps_grid_add(grid, "%s", name);
}

static void add_duration(fps_grid *grid, double seconds)
{
    g_autofree char *text = fps_text_duration(seconds);
    fps_grid_add(grid, "%s", seconds > 0 ? text : "-");
}

static int cells_of(double seconds, double longest_seconds)
{
    return seconds > 0 ? (int)fmax(round(seconds / longest_seconds * BAR_CELLS), 1) : 0;
}

/* The bar's length is the measured time, and "|" marks the predicted time. */
static void add_bar(fps_grid *grid, const json_t *worker, double longest_seconds)
{
    int measured = cells_of(fps_json_number_at(worker, "measured_seconds"), longest_seconds);
    int predicted = cells_of(fps_json_number_at(worker, "predicted_seconds"), longest_seconds);
    char bar[BAR_CELLS + 1] = "";
    for (int cell = 1; cell <= BAR_CELLS; cell++)
        bar[cell - 1] = (char)(cell == predicted ? '|' : cell <= measured ? '=' : ' ');
    fps_grid_add(grid, "%s", bar);
}

static double longest_time(const GPtrArray *workers)
{
    double longest = 0;
    for (guint i = 0; i < workers->len; i++)
        longest = fmax(longest, fmax(fps_json_number_at(workers->pdata[i], "measured_seconds"),
                                     fps_json_number_at(workers->pdata[i], "predicted_seconds")));
    return longest;
}

static void add_worker(fps_grid *grid, const json_t *worker, unsigned columns)
{
    add_name(grid, worker, columns);
    fps_grid_add(grid, "%s", fps_json_text_at(worker, "state"));
    if (isfinite(speed_of(worker)))
        fps_grid_add(grid, "%.2f", speed_of(worker));
    else
        fps_grid_add(grid, "-");
    fps_grid_add(grid, "%.0f", fps_json_number_at(worker, "units"));
    add_duration(grid, fps_json_number_at(worker, "predicted_seconds"));
    add_duration(grid, fps_json_number_at(worker, "measured_seconds"));
}

static void write_omitted_counts(GString *text, const GPtrArray *workers, guint shown)
{
    guint counts[G_N_ELEMENTS(states_by_urgency)] = {0};
    for (guint i = shown; i < workers->len; i++)
        counts[urgency_rank(workers->pdata[i])]++;
    g_string_append_printf(text, "and %u more", workers->len - shown);
    const char *separator = ":";
    for (size_t rank = 0; rank < G_N_ELEMENTS(counts); rank++) {
        if (counts[rank] == 0)
            continue;
        g_string_append_printf(text, "%s %u %s", separator, counts[rank], states_by_urgency[rank]);
        separator = ",";
    }
    g_string_append_c(text, '\n');
}

/* `size.rows` is how many rows are left for workers, below the heading. */
static void write_workers(GString *text, const json_t *list, struct fps_frame_size size)
{
    g_autoptr(GPtrArray) workers = g_ptr_array_new();
    for (size_t i = 0; i < json_array_size(list); i++)
        g_ptr_array_add(workers, json_array_get(list, i));
    guint shown = workers->len <= size.rows ? workers->len : size.rows - 1;
    if (shown < workers->len)
        g_ptr_array_sort(workers, by_urgency);
    double longest_seconds = longest_time(workers);
    fps_grid *grid = fps_grid_new("WORKER STATE >SPEED >UNITS >PREDICTED >MEASURED TIME");
    for (guint i = 0; i < shown; i++) {
        add_worker(grid, workers->pdata[i], size.columns);
        add_bar(grid, workers->pdata[i], longest_seconds);
    }
    fps_grid_finish(grid, text);
    if (shown < workers->len)
        write_omitted_counts(text, workers, shown);
}

static void add_job_note(fps_grid *grid, const json_t *job)
{
    void *metric = json_object_iter(json_object_get(job, "metrics"));
    if (*fps_json_text_at(job, "waiting_for") != '\0')
        fps_grid_add(grid, "waiting for %s", fps_json_text_at(job, "waiting_for"));
    else if (metric != NULL)
        fps_grid_add(grid, "%s %.4g", json_object_iter_key(metric),
                     json_number_value(json_object_iter_value(metric)));
    else
        fps_grid_add(grid, "%s", fps_json_text_at(job, "state"));
}

static void add_progress(fps_grid *grid, const json_t *job)
{
    fps_grid_add(grid, "%.0f/%.0f", fps_json_number_at(job, "iterations"),
                 fps_json_number_at(job, "max_iterations"));
    add_duration(grid, fps_json_number_at(job, "seconds.total"));
    fps_grid_add(grid, "%.0f", fps_json_number_at(job, "moves.units"));
    add_job_note(grid, job);
}

static void add_private_job(fps_grid *grid, const json_t *job)
{
    for (int cell = 0; cell < 3; cell++)
        fps_grid_add(grid, "-");
    fps_grid_add(grid, "%s for %s", fps_json_text_at(job, "state"), fps_json_text_at(job, "owner"));
}

/* Returns how many lines it wrote. The first line of the frame counts the jobs left out. */
static unsigned write_jobs(GString *text, const json_t *jobs, struct fps_frame_size size)
{
    unsigned shown = (unsigned)MIN(json_array_size(jobs), size.rows);
    if (shown == 0)
        return 0;
    fps_grid *grid = fps_grid_new("JOB APP >ITERATION >TIME >MOVED NOTE");
    for (size_t i = 0; i < shown; i++) {
        const json_t *job = json_array_get(jobs, i);
        add_name(grid, job, size.columns);
        fps_grid_add(grid, "%s", fps_json_text_at(job, "app"));
        (fps_is_private(job) ? add_private_job : add_progress)(grid, job);
    }
    fps_grid_finish(grid, text);
    g_string_append_c(text, '\n');
    return shown + 2;
}

static void write_title(GString *text, const json_t *status, const char *notice)
{
    g_autofree char *uptime = fps_text_duration(fps_json_number_at(status, "uptime_seconds"));
    double workers = fps_json_number_at(status, "workers");
    g_string_append_printf(
        text, "%s%sflexps, up %s: %.0f worker%s; jobs: %.0f running, %.0f queued\n\n", notice,
        *notice != '\0' ? "  " : "", uptime, workers, workers == 1 ? "" : "s",
        fps_json_number_at(status, "jobs.running"), fps_json_number_at(status, "jobs.queued"));
}

static char *crop(const char *text, struct fps_frame_size size)
{
    GString *frame = g_string_new(NULL);
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (unsigned i = 0; i < size.rows && lines[i + 1] != NULL; i++) {
        g_autofree char *line = fps_print_fit(lines[i], (int)size.columns);
        g_string_append_printf(frame, "%s\n", line);
    }
    return g_string_free(frame, FALSE);
}

char *fps_top_frame(const json_t *snapshot, const char *notice, struct fps_frame_size size)
{
    g_autoptr(GString) text = g_string_new(NULL);
    write_title(text, json_object_get(snapshot, "status"), notice);
    struct fps_frame_size part = {size.columns, size.rows > 4 ? (size.rows - 4) / 3 : 0};
    unsigned used = 3 + write_jobs(text, json_object_get(snapshot, "jobs"), part);
    part.rows = size.rows > used ? size.rows - used : 1;
    write_workers(text, json_object_get(snapshot, "workers"), part);
    return crop(text->str, size);
}
