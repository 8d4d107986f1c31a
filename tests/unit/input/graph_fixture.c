#include "tests/unit/input/graph_fixture.h"

#include <string.h>
#include <unistd.h>

const char *parse_input(const char *path, const char *settings, struct fps_input *input)
{
    g_autofree char *text = g_strdup_printf("{%s}", settings != NULL ? settings : "");
    g_autoptr(json_t) object = json_loads(g_strdelimit(text, "'", '"'), 0, NULL);
    ck_assert_msg(object != NULL, "not JSON: %s", text);
    if (path != NULL)
        json_object_set_new(object, "path", json_string(path));
    g_autoptr(GError) error = NULL;
    struct fps_setting_origin origin = {.key = "input", .folder = test_path("")};
    if (fps_settings_parse(fps_input_settings, object, &origin, input, &error))
        return NULL;
    return test_format("%s", error->message);
}

static int compare_arcs(const void *first, const void *second)
{
    const struct fps_weighted_arc *a = first, *b = second;
    if (a->source != b->source)
        return a->source < b->source ? -1 : 1;
    if (a->target != b->target)
        return a->target < b->target ? -1 : 1;
    return (a->weight > b->weight) - (a->weight < b->weight);
}

static GArray *sorted_arcs(const struct fps_graph *graph, bool weighted)
{
    size_t arc_bytes = weighted ? sizeof(struct fps_weighted_arc) : sizeof(struct fps_arc);
    GArray *arcs = g_array_new(FALSE, FALSE, sizeof(struct fps_weighted_arc));
    for (size_t i = 0; i < fps_spool_count(graph->arcs); i++) {
        g_autoptr(GBytes) block = fps_spool_take(graph->arcs, i, NULL);
        size_t size = 0;
        const char *data = g_bytes_get_data(block, &size);
        for (size_t at = 0; at < size; at += arc_bytes) {
            struct fps_weighted_arc arc = {0};
            memcpy(&arc, data + at, arc_bytes);
            g_array_append_val(arcs, arc);
        }
    }
    ck_assert_uint_eq(arcs->len, graph->arc_count);
    g_array_sort(arcs, compare_arcs);
    return arcs;
}

static void append_id(GString *text, const char *before, const fps_ids *ids, uint32_t number)
{
    size_t size = 0;
    const char *id = fps_ids_text(ids, number, &size);
    g_string_append(text, text->len > 0 ? before : "");
    g_string_append_len(text, id, (gssize)size);
}

const char *show_decisions(const struct fps_plan *plan)
{
    const char *text = "\n";
    FPS_EACH (note, plan->notes)
        if (note->is_decision)
            text = test_format("%s%s\n", text, note->text);
    return text;
}

static struct read_result describe(const struct fps_graph *graph, const struct fps_plan *plan,
                                   bool weighted)
{
    g_autoptr(GString) arcs = g_string_new(NULL);
    g_autoptr(GString) ids = g_string_new(NULL);
    g_autoptr(GString) notes = g_string_new(NULL);
    g_autoptr(GArray) sorted = sorted_arcs(graph, weighted);
    for (unsigned i = 0; i < sorted->len; i++) {
        struct fps_weighted_arc arc = g_array_index(sorted, struct fps_weighted_arc, i);
        append_id(arcs, " ", graph->ids, arc.source);
        append_id(arcs, ">", graph->ids, arc.target);
        if (weighted)
            g_string_append_printf(arcs, ":%g", arc.weight);
    }
    for (uint32_t number = 0; number < fps_ids_count(graph->ids); number++)
        append_id(ids, " ", graph->ids, number);
    FPS_EACH (note, plan->notes)
        g_string_append_printf(notes, "%s\n", note->text);
    return (struct read_result){.arcs = test_format("%s", arcs->str),
                                .ids = test_format("%s", ids->str),
                                .notes = test_format("%s", notes->str),
                                .decisions = show_decisions(plan),
                                .read = plan->records_read,
                                .skipped = plan->records_skipped};
}

static struct read_result read_input(const struct fps_input *input, struct read_options options)
{
    struct fps_resources resources = {options.threads != 0 ? options.threads : 2,
                                      options.memory_bytes != 0 ? options.memory_bytes : UINT64_MAX,
                                      test_path("spill")};
    g_autoptr(GError) error = NULL;
    g_autoptr(fps_source) source = fps_source_open(input, &resources, &error);
    struct fps_graph graph = {0};
    struct fps_plan plan = {0};
    struct read_result read_result = {0};
    if (source != NULL && fps_graph_read(source, &options.graph, &graph, &plan, &error)) {
        read_result = describe(&graph, &plan, options.graph.weighted);
    } else {
        assert_error(error, FPS_INVALID, "");
        read_result.error = test_format("%s", error->message);
    }
    fps_graph_clear(&graph);
    fps_plan_clear(&plan);
    return read_result;
}

struct read_result read_path(const char *path, struct read_options options)
{
    struct fps_input input = {0};
    struct read_result read_result = {.error = parse_input(path, options.settings, &input)};
    if (read_result.error == NULL)
        read_result = read_input(&input, options);
    fps_settings_clear(fps_input_settings, &input);
    return read_result;
}

struct read_result read_text(const char *text, struct read_options options)
{
    struct read_result read_result = read_path(test_write("g.txt", text), options);
    unlink(test_path("g.txt"));
    return read_result;
}
