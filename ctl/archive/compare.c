#include "ctl/archive/compare.h"

#include "apps/api/job.h"
#include "common/base/text.h"
#include "ctl/ui/print.h"

#include <math.h>
#include <stdlib.h>

/* The keys of a job that do not affect its model. */
static const char *const setup_keys[] = {"name",       "output",       "min_workers",
                                         "priority",   "balance",      "checkpoint_seconds",
                                         "keep_input", "sync.backups", NULL};

enum {
    CELL_COLUMNS = 40,
    DIGEST_DIGITS = 12,
};

fps_recorded_job fps_recorded_job_of(const fps_job_view *view)
{
    return (fps_recorded_job){json_loads(view->record.submission.job, 0, NULL),
                              json_incref(view->summary)};
}

void fps_recorded_job_clear(fps_recorded_job *recorded)
{
    g_clear_pointer(&recorded->job, json_decref);
    g_clear_pointer(&recorded->summary, json_decref);
}

json_t *fps_recorded_job_input(const fps_recorded_job *recorded, const char *key)
{
    const json_t *inputs = fps_json_at(recorded->summary, "inputs");
    for (size_t i = 0; i < json_array_size(inputs); i++)
        if (strcmp(fps_json_text_at(json_array_get(inputs, i), "key"), key) == 0)
            return json_array_get(inputs, i);
    return NULL;
}

uint64_t fps_recorded_job_archived_bytes(const fps_recorded_job *recorded)
{
    double size_bytes = 0;
    for (size_t m = 0; m < FPS_INPUT_KINDS; m++) {
        const json_t *input = fps_recorded_job_input(recorded, fps_input_kind_keys[m]);
        if (json_is_true(fps_json_at(input, "kept")))
            size_bytes += fmax(fps_json_number_at(input, "bytes"), 0);
    }
    return (uint64_t)fmin(size_bytes, 0x1p62);
}

/* Leaves out paths, since files are compared by their digests. */
static void add_settings(json_t *properties, const char *prefix, json_t *object)
{
    for (void *at = json_object_iter(object); at != NULL; at = json_object_iter_next(object, at)) {
        g_autofree char *key = g_strconcat(prefix, json_object_iter_key(at), NULL);
        g_autofree char *inner = g_strconcat(key, ".", NULL);
        if (json_is_object(json_object_iter_value(at)))
            add_settings(properties, inner, json_object_iter_value(at));
        else if (!g_strv_contains(fps_input_kind_keys, key))
            json_object_set(
                json_object_get(properties, g_strv_contains(setup_keys, key) ? "setup" : "job"),
                key, json_object_iter_value(at));
    }
}

/* The distinct values of a key among the workers, joined into one string. */
static json_t *distinct_worker_values(const json_t *summary, const char *member)
{
    g_autoptr(GHashTable) values = g_hash_table_new(g_str_hash, g_str_equal);
    const json_t *workers = fps_json_at(summary, "workers");
    for (size_t i = 0; i < json_array_size(workers); i++)
        g_hash_table_add(values, (char *)fps_json_text_at(json_array_get(workers, i), member));
    guint count = 0;
    g_autofree char **list = (char **)g_hash_table_get_keys_as_array(values, &count);
    qsort(list, count, sizeof *list, fps_text_compare);
    g_autofree char *text = g_strjoinv(", ", list);
    return fps_json_text(*text != '\0' ? text : NULL);
}

static void add_sites(json_t *inputs, const json_t *workers)
{
    for (size_t i = 0; i < json_array_size(workers); i++) {
        g_autofree char *key =
            g_strconcat("site ", fps_json_text_at(json_array_get(workers, i), "name"), NULL);
        json_object_set(inputs, key, fps_json_at(json_array_get(workers, i), "site.digest"));
    }
}

/* What is compared of a run, in the groups job, input, platform and setup. */
static json_t *properties_of(const fps_recorded_job *recorded)
{
    const json_t *summary = recorded->summary;
    json_t *properties =
        json_pack("{s{} s{} s{sO* so so sO* sO*} s{sI}}", "job", "input", "platform",
                  "flexps_version", fps_json_at(summary, "flexps_version"), "worker_version",
                  distinct_worker_values(summary, "flexps_version"), "cpu",
                  distinct_worker_values(summary, "cpu"), "blas", fps_json_at(summary, "blas"),
                  "plugin_digest", fps_json_at(summary, "plugin_digest"), "setup", "workers",
                  (json_int_t)json_array_size(fps_json_at(summary, "workers")));
    add_settings(properties, "", recorded->job);
    for (size_t m = 0; m < FPS_INPUT_KINDS; m++)
        json_object_set(
            json_object_get(properties, "input"), fps_input_kind_keys[m],
            fps_json_at(fps_recorded_job_input(recorded, fps_input_kind_keys[m]), "digest"));
    add_sites(json_object_get(properties, "input"), fps_json_at(summary, "workers"));
    return properties;
}

/* {KEY: {first, second}} for the keys of either, or only for those that differ. */
static json_t *pair_up(json_t *first, json_t *second, bool all)
{
    g_autoptr(json_t) keys = json_object();
    json_object_update(keys, first);
    json_object_update(keys, second);
    json_t *pairs = json_object();
    for (void *at = json_object_iter(keys); at != NULL; at = json_object_iter_next(keys, at)) {
        const char *key = json_object_iter_key(at);
        g_autoptr(json_t) pair = json_pack("{sO? sO?}", "first", json_object_get(first, key),
                                           "second", json_object_get(second, key));
        if (all || !json_equal(json_object_get(pair, "first"), json_object_get(pair, "second")))
            json_object_set(pairs, key, pair);
    }
    return pairs;
}

static json_t *outcome_of(const json_t *summary)
{
    return json_pack("{sO* sO* sO*}", "state", fps_json_at(summary, "state"), "iterations",
                     fps_json_at(summary, "iterations"), "model_digest",
                     fps_json_at(summary, "model_digest"));
}

static json_t *same_model(const json_t *first, const json_t *second)
{
    const char *one = fps_json_text_at(first, "model_digest"),
               *other = fps_json_text_at(second, "model_digest");
    return *one != '\0' && *other != '\0' ? json_boolean(strcmp(one, other) == 0) : json_null();
}

/* How the runs differ in software that changes a model's bits, or NULL. */
static char *describe_software(const json_t *platform)
{
    static const char *const names[][2] = {
        {"flexps_version", "flexps "}, {"worker_version", "workers of flexps "}, {"blas", ""}};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const json_t *pair = json_object_get(platform, names[i][0]);
        const char *one = fps_json_text_at(pair, "first"),
                   *other = fps_json_text_at(pair, "second");
        if (*one != '\0' && *other != '\0')
            return g_strdup_printf("the first run used %s%s and the second %s", names[i][1], one,
                                   other);
    }
    return NULL;
}

json_t *fps_compare_runs(const fps_recorded_job *first, const fps_recorded_job *second)
{
    const json_t *one = first->summary, *other = second->summary;
    g_autoptr(json_t) properties = properties_of(first);
    g_autoptr(json_t) other_properties = properties_of(second);
    g_autoptr(json_t) outcome = outcome_of(one);
    g_autoptr(json_t) other_outcome = outcome_of(other);
    json_t *groups = json_object();
    for (void *at = json_object_iter(properties); at != NULL;
         at = json_object_iter_next(properties, at)) {
        const char *group = json_object_iter_key(at);
        json_object_set_new(groups, group,
                            pair_up(json_object_get(properties, group),
                                    json_object_get(other_properties, group), false));
    }
    g_autofree char *software = describe_software(json_object_get(groups, "platform"));
    bool should_match = software == NULL && json_object_size(json_object_get(groups, "job")) == 0 &&
                        json_object_size(json_object_get(groups, "input")) == 0 &&
                        json_is_true(fps_json_at(one, "bit_identical")) &&
                        json_is_true(fps_json_at(other, "bit_identical"));
    return json_pack(
        "{ss ss so sb so so so so so}", "first", fps_json_text_at(one, "id"), "second",
        fps_json_text_at(other, "id"), "digest_matched", same_model(one, other), "should_match",
        should_match, "software", fps_json_text(software), "differences", groups, "outcome",
        pair_up(outcome, other_outcome, true), "metrics",
        pair_up(fps_json_at(one, "metrics"), fps_json_at(other, "metrics"), true), "seconds",
        pair_up(fps_json_at(one, "seconds"), fps_json_at(other, "seconds"), true));
}

static void add_value(fps_grid *grid, json_t *value)
{
    const char *text = json_string_value(value);
    g_autofree char *shown = text != NULL          ? g_strdup(text)
                             : json_is_real(value) ? g_strdup_printf("%.6g", json_real_value(value))
                             : json_is_null(value)
                                 ? g_strdup("-")
                                 : json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
    bool is_digest = strspn(shown, "0123456789abcdef") == 2 * (size_t)FPS_DIGEST_BYTES;
    if (is_digest)
        shown[DIGEST_DIGITS] = '\0';
    g_autofree char *cell = fps_print_fit(shown, CELL_COLUMNS);
    fps_grid_add(grid, "%s", cell);
}

static void add_rows(fps_grid *grid, const char *prefix, json_t *pairs)
{
    for (void *at = json_object_iter(pairs); at != NULL; at = json_object_iter_next(pairs, at)) {
        json_t *first = fps_json_at(json_object_iter_value(at), "first");
        json_t *second = fps_json_at(json_object_iter_value(at), "second");
        fps_grid_add(grid, "%s%s", prefix, json_object_iter_key(at));
        add_value(grid, first);
        add_value(grid, second);
        if (json_is_real(first) && json_is_real(second) && json_real_value(first) != 0 &&
            !json_equal(first, second))
            fps_grid_add(grid, "%+.3g%%",
                         100 * (json_real_value(second) - json_real_value(first)) /
                             fabs(json_real_value(first)));
        else
            fps_grid_add(grid, "%s", "");
    }
}

void fps_comparison_print(const json_t *comparison, bool brief)
{
    fps_grid *grid = fps_grid_new(brief ? "WHAT THEN NOW >CHANGE" : "WHAT FIRST SECOND >CHANGE");
    g_autoptr(json_t) ids = json_pack("{s{sOsO}}", "id", "first", fps_json_at(comparison, "first"),
                                      "second", fps_json_at(comparison, "second"));
    add_rows(grid, "", ids);
    add_rows(grid, "", fps_json_at(comparison, "differences.job"));
    add_rows(grid, "", fps_json_at(comparison, "differences.input"));
    add_rows(grid, "", fps_json_at(comparison, "differences.platform"));
    if (!brief)
        add_rows(grid, "", fps_json_at(comparison, "differences.setup"));
    add_rows(grid, "", fps_json_at(comparison, "outcome"));
    add_rows(grid, "", fps_json_at(comparison, "metrics"));
    if (!brief)
        add_rows(grid, "seconds.", fps_json_at(comparison, "seconds"));
    fps_grid_print(grid);
}
