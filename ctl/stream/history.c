#include "ctl/stream/history.h"

#include "common/base/parallel.h"

#include <sys/stat.h>

static json_t *load_summary(const fps_edge *edge)
{
    g_autofree char *path = g_build_filename(edge->folder, "batch", "summary.json", NULL);
    return json_load_file(path, 0, NULL);
}

/* Opening a source reads a pipe to its end. */
static bool has_pipe(const struct fps_input *input)
{
    struct stat status;
    for (char **path = input->path; *path != NULL; path++)
        if (strcmp(*path, "-") == 0 ||
            (stat(*path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)))
            return true;
    return false;
}

static fps_source *open_input(const fps_edge *edge, const struct fps_resources *resources)
{
    return has_pipe(&edge->job->input) ? NULL : fps_source_open(&edge->job->input, resources, NULL);
}

void fps_history_find_units(fps_edge *edge)
{
    struct fps_resources resources = {.threads = 1};
    g_autoptr(fps_source) source = open_input(edge, &resources);
    if (source != NULL)
        fps_series_find_units(source, &edge->model.format);
}

bool fps_history_is_replaced(const fps_edge *edge)
{
    g_autoptr(json_t) summary = load_summary(edge);
    const json_t *trained = json_array_get(json_object_get(summary, "inputs"), 0);
    if (trained == NULL)
        return false;
    struct fps_resources resources = {.threads = fps_core_count()};
    g_autoptr(fps_source) source = open_input(edge, &resources);
    uint64_t size_bytes = (uint64_t)json_integer_value(json_object_get(trained, "bytes"));
    struct fps_digest content;
    return source != NULL && fps_source_first_content(source, size_bytes, &content, NULL) &&
           strcmp(fps_digest_text(&content).hex, fps_json_text_at(trained, "digest")) != 0;
}

uint64_t fps_history_records(const fps_edge *edge)
{
    g_autoptr(json_t) summary = load_summary(edge);
    const json_t *count = fps_json_at(summary, "records.read");
    return count != NULL ? (uint64_t)json_integer_value(count) : (uint64_t)edge->last_history_row;
}

bool fps_history_is_at(const fps_edge *edge, const char *path)
{
    char *const *paths = edge->job->input.path;
    struct stat input, other;
    return path != NULL && paths[1] == NULL && stat(*paths, &input) == 0 &&
           stat(path, &other) == 0 && input.st_dev == other.st_dev && input.st_ino == other.st_ino;
}
