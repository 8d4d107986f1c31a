#include "ctl/report/report_data.h"

#include "ctl/job/output_dir.h"

#include <math.h>

#define MAX_SECONDS 1e9

enum {
    MAX_TRACKS = 100000,
    MAX_KINDS = 16,
    MAX_METRICS = 64,
};

struct loader {
    fps_report_data *report;
    GHashTable *tracks; /* by name */
};

typedef bool line_fn(struct loader *loader, json_t *line, GError **error);

bool fps_event_is(const json_t *event, const char *type)
{
    return strcmp(fps_json_text_at(event, "type"), type) == 0;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double fps_median(GArray *values)
{
    g_array_sort(values, ascending);
    return values->len > 0 ? g_array_index(values, double, values->len / 2) : NAN;
}

void fps_time_breakdown_add(struct fps_time_breakdown *sum, struct fps_time_breakdown part,
                            double weight)
{
    sum->pull += weight * part.pull;
    sum->compute += weight * part.compute;
    sum->push += weight * part.push;
    sum->waiting += weight * part.waiting;
}

static double seconds_at(const json_t *object, const char *key)
{
    return fmin(fmax(fps_json_number_at(object, key), 0), MAX_SECONDS);
}

static struct fps_track *track_of(struct loader *loader, const json_t *worker, GError **error)
{
    const char *name = fps_json_text_at(worker, "name");
    struct fps_track *track = g_hash_table_lookup(loader->tracks, name);
    if (track == NULL && (*name == '\0' || loader->report->tracks->len == MAX_TRACKS)) {
        fps_set_error(error, FPS_INVALID,
                      *name == '\0' ? "a worker has no name" : "too many workers");
    } else if (track == NULL) {
        track = g_new0(struct fps_track, 1);
        track->name = g_strdup(name);
        g_hash_table_insert(loader->tracks, track->name, track);
        g_ptr_array_add(loader->report->tracks, track);
    }
    return track;
}

/* One worker's attempts in one round: a queue, or another worker's failure, gives it several. */
struct worker_round {
    struct fps_time_breakdown spent;
    double measured, predicted;
};

static void add_attempt(fps_report_data *report, struct worker_round *worker_round,
                        const json_t *attempt)
{
    double measured = seconds_at(attempt, "measured_seconds");
    double predicted = seconds_at(attempt, "predicted_seconds");
    double relative_error = fabs(predicted - measured) / measured;
    if (measured > 0 && predicted > 0)
        g_array_append_val(report->errors, relative_error);
    worker_round->measured += measured;
    worker_round->predicted += predicted;
    worker_round->spent.pull += seconds_at(attempt, "pull_seconds");
    worker_round->spent.compute += seconds_at(attempt, "compute_seconds");
    worker_round->spent.push += seconds_at(attempt, "push_seconds");
}

static void close_round(fps_report_data *report, GHashTable *worker_rounds,
                        struct fps_kind_times *times, double seconds)
{
    size_t slice = report->rounds++ / report->rounds_per_slice;
    struct fps_point measured = {(double)report->rounds, 0}, predicted = measured;
    struct fps_track *track, *last = NULL;
    struct worker_round *worker_round;
    GHashTableIter each;
    g_hash_table_iter_init(&each, worker_rounds);
    while (g_hash_table_iter_next(&each, (void **)&track, (void **)&worker_round)) {
        double busy = fps_time_breakdown_busy(worker_round->spent);
        double fit = busy > seconds ? seconds / busy : 1;
        worker_round->spent.waiting = fmax(seconds - busy, 0);
        fps_time_breakdown_add(&track->slices[slice], worker_round->spent, fit);
        fps_time_breakdown_add(&track->total, worker_round->spent, fit);
        predicted.y = fmax(predicted.y, worker_round->predicted);
        if (worker_round->measured > measured.y ||
            (last != NULL && worker_round->measured == measured.y &&
             strcmp(track->name, last->name) < 0))
            last = track;
        measured.y = fmax(measured.y, worker_round->measured);
    }
    report->slices = slice + 1;
    report->slice_seconds[slice] += seconds;
    report->seconds += seconds;
    *fps_list_add(times->whole) = (struct fps_point){measured.x, seconds};
    if (predicted.y > 0)
        *fps_list_add(times->predicted) = predicted;
    if (last != NULL) {
        last->last_finishes++;
        *fps_list_add(times->measured) = measured;
    }
}

static struct fps_kind_times *times_of(fps_report_data *report, double kind)
{
    FPS_EACH (times, report->kinds)
        if (times->kind == kind)
            return times;
    if (report->kinds.count == MAX_KINDS)
        return NULL;
    struct fps_kind_times *times = fps_list_add(report->kinds);
    times->kind = kind;
    return times;
}

static fps_points *values_of(fps_report_data *report, const char *name)
{
    FPS_EACH (metric, report->metrics)
        if (strcmp(metric->name, name) == 0)
            return &metric->values;
    if (report->metrics.count == MAX_METRICS)
        return NULL;
    struct fps_metric_series *metric = fps_list_add(report->metrics);
    metric->name = g_strdup(name);
    return &metric->values;
}

static bool add_metrics(fps_report_data *report, json_t *metrics, GError **error)
{
    for (void *at = json_object_iter(metrics); at != NULL;
         at = json_object_iter_next(metrics, at)) {
        const json_t *value = json_object_iter_value(at);
        if (!json_is_number(value))
            continue;
        fps_points *values = values_of(report, json_object_iter_key(at));
        if (values == NULL)
            return fps_fail(error, FPS_INVALID, "more than %d metrics", MAX_METRICS);
        *fps_list_add(*values) =
            (struct fps_point){(double)report->rounds, json_number_value(value)};
    }
    return true;
}

static bool add_round(struct loader *loader, json_t *line, GError **error)
{
    const json_t *attempts = json_object_get(line, "workers");
    if (!json_is_array(attempts) || !json_is_number(json_object_get(line, "seconds")))
        return fps_fail(error, FPS_INVALID, "a round needs \"seconds\" and \"workers\"");
    struct fps_kind_times *times = times_of(loader->report, fps_json_number_at(line, "kind"));
    if (times == NULL)
        return fps_fail(error, FPS_INVALID, "more than %d kinds of round", MAX_KINDS);
    g_autoptr(GHashTable) worker_rounds = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (size_t i = 0; i < json_array_size(attempts); i++) {
        struct fps_track *track = track_of(loader, json_array_get(attempts, i), error);
        if (track == NULL)
            return false;
        if (!g_hash_table_contains(worker_rounds, track))
            g_hash_table_insert(worker_rounds, track, g_new0(struct worker_round, 1));
        add_attempt(loader->report, g_hash_table_lookup(worker_rounds, track),
                    json_array_get(attempts, i));
    }
    close_round(loader->report, worker_rounds, times, seconds_at(line, "seconds"));
    return add_metrics(loader->report, json_object_get(line, "metrics"), error);
}

static bool add_event(struct loader *loader, json_t *line, GError **error)
{
    if (*fps_json_text_at(line, "type") == '\0')
        return fps_fail(error, FPS_INVALID, "an event needs a \"type\"");
    json_array_append(loader->report->events, line);
    return true;
}

static bool parse_lines(struct loader *loader, const char *path, const char *text, line_fn *handle,
                        GError **error)
{
    for (size_t number = 1; *text != '\0'; number++) {
        size_t length = strcspn(text, "\n");
        json_error_t parse_error;
        g_autoptr(json_t) line = json_loadb(text, length, 0, &parse_error);
        if (line == NULL)
            return fps_fail(error, FPS_INVALID, "%s:%zu: %s", path, number, parse_error.text);
        if (!handle(loader, line, error))
            return fps_fail_within(error, "%s:%zu: ", path, number);
        text += length + (text[length] == '\n');
    }
    return true;
}

static char *read_text(const char *path, GError **error)
{
    g_autofree char *text = NULL;
    size_t size_bytes = 0;
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        fps_set_error(error, FPS_INVALID, "%s is missing", path);
    else if (g_file_get_contents(path, &text, &size_bytes, error) && strlen(text) != size_bytes)
        fps_set_error(error, FPS_INVALID, "%s is not text", path);
    else
        return g_steal_pointer(&text);
    return NULL;
}

/* Kinds of round often alternate, so a slice of several rounds has an even number. */
static size_t slice_length(const char *lines)
{
    size_t count = 0;
    for (; *lines != '\0'; lines++)
        count += *lines == '\n' || lines[1] == '\0';
    size_t length = (count + FPS_MAX_SLICES - 1) / FPS_MAX_SLICES;
    return length <= 1 ? 1 : length + length % 2;
}

/* Events from before a restart name rounds that have since been run again. */
static void mark_handovers(struct loader *loader)
{
    const fps_report_data *report = loader->report;
    for (size_t i = json_array_size(report->events); i-- > 0;) {
        const json_t *event = json_array_get(report->events, i);
        if (fps_event_is(event, "job_restarted"))
            return;
        double after = fps_json_number_at(event, "after_round");
        if (!(fps_event_is(event, "handover") || fps_event_is(event, "rescue")) || after < 0 ||
            after >= (double)report->rounds)
            continue;
        size_t slice = (size_t)after / report->rounds_per_slice;
        struct fps_track *from =
            g_hash_table_lookup(loader->tracks, fps_json_text_at(event, "from"));
        struct fps_track *to = g_hash_table_lookup(loader->tracks, fps_json_text_at(event, "to"));
        if (from != NULL)
            from->lost[slice] = true;
        if (to != NULL)
            to->gained[slice] = true;
    }
}

static bool load_summary(struct loader *loader, const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, "summary.json", NULL);
    json_error_t parse_error;
    if ((loader->report->summary = json_load_file(path, 0, &parse_error)) == NULL)
        return fps_fail(error, FPS_INVALID, "%s: %s", path, parse_error.text);
    const json_t *workers = json_object_get(loader->report->summary, "workers");
    for (size_t i = 0; i < json_array_size(workers); i++) {
        struct fps_track *track = track_of(loader, json_array_get(workers, i), error);
        if (track == NULL)
            return fps_fail_within(error, "%s: ", path);
        track->units += fps_json_number_at(json_array_get(workers, i), "units");
    }
    return true;
}

static bool load_logs(struct loader *loader, const char *folder, GError **error)
{
    g_autofree char *rounds_path = g_build_filename(folder, "rounds.jsonl", NULL);
    g_autofree char *events_path = g_build_filename(folder, "events.jsonl", NULL);
    g_autofree char *rounds = read_text(rounds_path, error);
    g_autofree char *events = rounds != NULL ? read_text(events_path, error) : NULL;
    if (events == NULL)
        return false;
    loader->report->rounds_per_slice = slice_length(rounds);
    return parse_lines(loader, rounds_path, rounds, add_round, error) &&
           parse_lines(loader, events_path, events, add_event, error);
}

static void free_track(void *data)
{
    g_free(((struct fps_track *)data)->name);
    g_free(data);
}

fps_report_data *fps_report_data_load(const char *folder, GError **error)
{
    if (!fps_output_dir_check_readable(folder, error))
        return NULL;
    g_autoptr(fps_report_data) report = g_new0(fps_report_data, 1);
    report->events = json_array();
    report->tracks = g_ptr_array_new_with_free_func(free_track);
    report->errors = g_array_new(FALSE, FALSE, sizeof(double));
    g_autoptr(GHashTable) tracks = g_hash_table_new(g_str_hash, g_str_equal);
    struct loader loader = {report, tracks};
    if (!load_summary(&loader, folder, error) || !load_logs(&loader, folder, error) ||
        !fps_report_data_read_forecasts(report, folder, error) ||
        (fps_json_at(report->summary, "federation") != NULL &&
         (report->tree = fps_tree_open_readonly(folder, error)) == NULL)) {
        g_prefix_error(error, "the output folder is damaged: ");
        fps_error_recode(error, FPS_INVALID);
        return NULL;
    }
    mark_handovers(&loader);
    return g_steal_pointer(&report);
}

void fps_report_data_free(fps_report_data *report)
{
    FPS_EACH (times, report->kinds) {
        fps_list_clear(times->whole);
        fps_list_clear(times->measured);
        fps_list_clear(times->predicted);
    }
    FPS_EACH (metric, report->metrics) {
        g_free(metric->name);
        fps_list_clear(metric->values);
    }
    fps_list_clear(report->kinds);
    fps_list_clear(report->metrics);
    g_array_unref(report->errors);
    g_ptr_array_unref(report->tracks);
    json_decref(report->events);
    for (size_t c = 0; c < FPS_FORECAST_COLUMNS; c++)
        fps_list_clear(report->forecasts[c]);
    g_clear_pointer(&report->tree, fps_tree_free);
    json_decref(report->summary);
    g_free(report);
}
