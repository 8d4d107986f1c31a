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
    fps_report_data *history;
    GHashTable *tracks; /* by name */
};

typedef bool take_fn(struct loader *loader, json_t *line, GError **error);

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
    if (track == NULL && (*name == '\0' || loader->history->tracks->len == MAX_TRACKS)) {
        fps_set_error(error, FPS_INVALID,
                      *name == '\0' ? "a worker has no name" : "too many workers");
    } else if (track == NULL) {
        track = g_new0(struct fps_track, 1);
        track->name = g_strdup(name);
        g_hash_table_insert(loader->tracks, track->name, track);
        g_ptr_array_add(loader->history->tracks, track);
    }
    return track;
}

/* One worker's attempts in one round: a queue, or another worker's failure, gives it several. */
struct turn {
    struct fps_time_breakdown spent;
    double measured, predicted;
};

static void add_attempt(fps_report_data *history, struct turn *turn, const json_t *attempt)
{
    double measured = seconds_at(attempt, "measured_seconds");
    double predicted = seconds_at(attempt, "predicted_seconds");
    double miss = fabs(predicted - measured) / measured;
    if (measured > 0 && predicted > 0)
        g_array_append_val(history->errors, miss);
    turn->measured += measured;
    turn->predicted += predicted;
    turn->spent.pull += seconds_at(attempt, "pull_seconds");
    turn->spent.compute += seconds_at(attempt, "compute_seconds");
    turn->spent.push += seconds_at(attempt, "push_seconds");
}

static void close_round(fps_report_data *history, GHashTable *turns, struct fps_kind_times *times,
                        double seconds)
{
    size_t slice = history->rounds++ / history->rounds_per_slice;
    struct fps_point measured = {(double)history->rounds, 0}, predicted = measured;
    struct fps_track *track, *last = NULL;
    struct turn *turn;
    GHashTableIter each;
    g_hash_table_iter_init(&each, turns);
    while (g_hash_table_iter_next(&each, (void **)&track, (void **)&turn)) {
        double busy = fps_time_breakdown_busy(turn->spent);
        double fit = busy > seconds ? seconds / busy : 1;
        turn->spent.waiting = fmax(seconds - busy, 0);
        fps_time_breakdown_add(&track->slices[slice], turn->spent, fit);
        fps_time_breakdown_add(&track->total, turn->spent, fit);
        predicted.y = fmax(predicted.y, turn->predicted);
        if (turn->measured > measured.y ||
            (last != NULL && turn->measured == measured.y && strcmp(track->name, last->name) < 0))
            last = track;
        measured.y = fmax(measured.y, turn->measured);
    }
    history->slices = slice + 1;
    history->slice_seconds[slice] += seconds;
    history->seconds += seconds;
    *fps_list_add(times->whole) = (struct fps_point){measured.x, seconds};
    if (predicted.y > 0)
        *fps_list_add(times->predicted) = predicted;
    if (last != NULL) {
        last->last_finishes++;
        *fps_list_add(times->measured) = measured;
    }
}

static struct fps_kind_times *times_of(fps_report_data *history, double kind)
{
    FPS_EACH (times, history->kinds)
        if (times->kind == kind)
            return times;
    if (history->kinds.count == MAX_KINDS)
        return NULL;
    struct fps_kind_times *times = fps_list_add(history->kinds);
    times->kind = kind;
    return times;
}

static fps_points *values_of(fps_report_data *history, const char *name)
{
    FPS_EACH (metric, history->metrics)
        if (strcmp(metric->name, name) == 0)
            return &metric->values;
    if (history->metrics.count == MAX_METRICS)
        return NULL;
    struct fps_metric_series *metric = fps_list_add(history->metrics);
    metric->name = g_strdup(name);
    return &metric->values;
}

static bool take_metrics(fps_report_data *history, json_t *metrics, GError **error)
{
    for (void *at = json_object_iter(metrics); at != NULL;
         at = json_object_iter_next(metrics, at)) {
        const json_t *value = json_object_iter_value(at);
        if (!json_is_number(value))
            continue;
        fps_points *values = values_of(history, json_object_iter_key(at));
        if (values == NULL)
            return fps_fail(error, FPS_INVALID, "more than %d metrics", MAX_METRICS);
        *fps_list_add(*values) =
            (struct fps_point){(double)history->rounds, json_number_value(value)};
    }
    return true;
}

static bool take_round(struct loader *loader, json_t *line, GError **error)
{
    const json_t *attempts = json_object_get(line, "workers");
    if (!json_is_array(attempts) || !json_is_number(json_object_get(line, "seconds")))
        return fps_fail(error, FPS_INVALID, "a round needs \"seconds\" and \"workers\"");
    struct fps_kind_times *times = times_of(loader->history, fps_json_number_at(line, "kind"));
    if (times == NULL)
        return fps_fail(error, FPS_INVALID, "more than %d kinds of round", MAX_KINDS);
    g_autoptr(GHashTable) turns = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (size_t i = 0; i < json_array_size(attempts); i++) {
        struct fps_track *track = track_of(loader, json_array_get(attempts, i), error);
        if (track == NULL)
            return false;
        if (!g_hash_table_contains(turns, track))
            g_hash_table_insert(turns, track, g_new0(struct turn, 1));
        add_attempt(loader->history, g_hash_table_lookup(turns, track),
                    json_array_get(attempts, i));
    }
    close_round(loader->history, turns, times, seconds_at(line, "seconds"));
    return take_metrics(loader->history, json_object_get(line, "metrics"), error);
}

static bool take_event(struct loader *loader, json_t *line, GError **error)
{
    if (*fps_json_text_at(line, "type") == '\0')
        return fps_fail(error, FPS_INVALID, "an event needs a \"type\"");
    json_array_append(loader->history->events, line);
    return true;
}

static bool take_lines(struct loader *loader, const char *path, const char *text, take_fn *take,
                       GError **error)
{
    for (size_t number = 1; *text != '\0'; number++) {
        size_t length = strcspn(text, "\n");
        json_error_t problem;
        g_autoptr(json_t) line = json_loadb(text, length, 0, &problem);
        if (line == NULL)
            return fps_fail(error, FPS_INVALID, "%s:%zu: %s", path, number, problem.text);
        if (!take(loader, line, error))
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
    const fps_report_data *history = loader->history;
    for (size_t i = json_array_size(history->events); i-- > 0;) {
        const json_t *event = json_array_get(history->events, i);
        if (fps_event_is(event, "job_restarted"))
            return;
        double after = fps_json_number_at(event, "after_round");
        if (!(fps_event_is(event, "handover") || fps_event_is(event, "rescue")) || after < 0 ||
            after >= (double)history->rounds)
            continue;
        size_t slice = (size_t)after / history->rounds_per_slice;
        struct fps_track *from =
            g_hash_table_lookup(loader->tracks, fps_json_text_at(event, "from"));
        struct fps_track *to = g_hash_table_lookup(loader->tracks, fps_json_text_at(event, "to"));
        if (from != NULL)
            from->lost[slice] = true;
        if (to != NULL)
            to->gained[slice] = true;
    }
}

static bool take_summary(struct loader *loader, const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, "summary.json", NULL);
    json_error_t problem;
    if ((loader->history->summary = json_load_file(path, 0, &problem)) == NULL)
        return fps_fail(error, FPS_INVALID, "%s: %s", path, problem.text);
    const json_t *workers = json_object_get(loader->history->summary, "workers");
    for (size_t i = 0; i < json_array_size(workers); i++) {
        struct fps_track *track = track_of(loader, json_array_get(workers, i), error);
        if (track == NULL)
            return fps_fail_within(error, "%s: ", path);
        track->units += fps_json_number_at(json_array_get(workers, i), "units");
    }
    return true;
}

static bool take_logs(struct loader *loader, const char *folder, GError **error)
{
    g_autofree char *rounds_path = g_build_filename(folder, "rounds.jsonl", NULL);
    g_autofree char *events_path = g_build_filename(folder, "events.jsonl", NULL);
    g_autofree char *rounds = read_text(rounds_path, error);
    g_autofree char *events = rounds != NULL ? read_text(events_path, error) : NULL;
    if (events == NULL)
        return false;
    loader->history->rounds_per_slice = slice_length(rounds);
    return take_lines(loader, rounds_path, rounds, take_round, error) &&
           take_lines(loader, events_path, events, take_event, error);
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
    g_autoptr(fps_report_data) history = g_new0(fps_report_data, 1);
    history->events = json_array();
    history->tracks = g_ptr_array_new_with_free_func(free_track);
    history->errors = g_array_new(FALSE, FALSE, sizeof(double));
    g_autoptr(GHashTable) tracks = g_hash_table_new(g_str_hash, g_str_equal);
    struct loader loader = {history, tracks};
    if (!take_summary(&loader, folder, error) || !take_logs(&loader, folder, error) ||
        !fps_report_data_read_forecasts(history, folder, error) ||
        (fps_json_at(history->summary, "federation") != NULL &&
         (history->tree = fps_tree_open_readonly(folder, error)) == NULL)) {
        g_prefix_error(error, "the output folder is damaged: ");
        fps_error_recode(error, FPS_INVALID);
        return NULL;
    }
    mark_handovers(&loader);
    return g_steal_pointer(&history);
}

void fps_report_data_free(fps_report_data *history)
{
    FPS_EACH (times, history->kinds) {
        fps_list_clear(times->whole);
        fps_list_clear(times->measured);
        fps_list_clear(times->predicted);
    }
    FPS_EACH (metric, history->metrics) {
        g_free(metric->name);
        fps_list_clear(metric->values);
    }
    fps_list_clear(history->kinds);
    fps_list_clear(history->metrics);
    g_array_unref(history->errors);
    g_ptr_array_unref(history->tracks);
    json_decref(history->events);
    for (size_t c = 0; c < FPS_FORECAST_COLUMNS; c++)
        fps_list_clear(history->forecasts[c]);
    g_clear_pointer(&history->tree, fps_tree_free);
    json_decref(history->summary);
    g_free(history);
}
