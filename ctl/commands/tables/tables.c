/* flexpsctl tables, which lists, saves, loads and drops named tables. */
#include "ctl/commands/tables/tables.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "ctl/commands/commands.h"
#include "ctl/connect.h"
#include "ctl/library_status.h"
#include "ctl/options.h"
#include "ctl/ui/print.h"

#include <inttypes.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(flexps, flexps_disconnect)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(flexps_table, flexps_close)

static void add_line(fps_grid *grid, const json_t *table)
{
    const json_t *spec = json_object_get(table, "spec");
    g_autofree char *used = g_format_size((uint64_t)fps_json_number_at(table, "bytes"));
    g_autofree char *limit = g_format_size((uint64_t)fps_json_number_at(spec, "memory_bytes"));
    fps_grid_add(grid, "%s", fps_json_text_at(table, "name"));
    fps_grid_add(grid, "%s", fps_json_text_at(table, "state"));
    fps_grid_add(grid, "%s",
                 spec == NULL                           ? ""
                 : fps_json_number_at(spec, "rows") > 0 ? "dense"
                                                        : "sparse");
    fps_grid_add(grid, "%.0f", fps_json_number_at(table, "rows"));
    fps_grid_add(grid, "%.0f", fps_json_number_at(spec, "width"));
    fps_grid_add(grid, "%s", fps_json_text_at(spec, "type"));
    fps_grid_add(grid, "%s", fps_json_text_at(spec, "optimizer"));
    fps_grid_add(grid, "%s", fps_json_text_at(spec, "sync"));
    fps_grid_add(grid, "%.0f", fps_json_number_at(table, "clients"));
    fps_grid_add(grid, "%s", used);
    fps_grid_add(grid, "%s", limit);
    fps_grid_add(grid, "%.19s", fps_json_text_at(table, "saved"));
}

static bool list(fps_ctl *ctl, G_GNUC_UNUSED flexps *cluster, GError **error)
{
    g_autoptr(json_t) tables = fps_ctl_call_json(ctl, FPS_TABLES_LIST, error);
    if (tables == NULL)
        return false;
    if (ctl->options.json) {
        fps_print_json(g_steal_pointer(&tables));
        return true;
    }
    fps_grid *grid = fps_grid_new(
        "NAME STATE KEYS >ROWS >WIDTH TYPE OPTIMIZER SYNC >CLIENTS >MEMORY >LIMIT SAVED");
    for (size_t i = 0; i < json_array_size(tables); i++)
        add_line(grid, json_array_get(tables, i));
    fps_grid_print(grid);
    return true;
}

static void print_result(const fps_ctl *ctl, const char *verb, uint64_t rows,
                         const char *preposition)
{
    const char *name = ctl->arguments[1], *path = ctl->arguments[2];
    if (ctl->options.json)
        fps_print_json(json_pack("{ss so so}", "table", name, "file", fps_json_text(path), "rows",
                                 fps_json_count(rows)));
    else
        fps_print_line("%s %" PRIu64 " row%s of %s %s %s", verb, rows, fps_plural(rows), name,
                       preposition, path);
}

static bool save(fps_ctl *ctl, flexps *cluster, GError **error)
{
    g_autoptr(flexps_table) table = NULL;
    bool to_stdout = g_str_equal(ctl->arguments[2], "-");
    uint64_t rows = 0;
    if (to_stdout && ctl->options.json)
        return fps_fail(error, FPS_INVALID, "--json: stdout is taken by the rows");
    if (!fps_library_ok(flexps_open(cluster, ctl->arguments[1], &table), error) ||
        !fps_table_save(table, ctl->arguments[2], ctl->server_memory_bytes, &rows, error))
        return false;
    if (!to_stdout)
        print_result(ctl, "saved", rows, "to");
    return true;
}

static bool parse_type(const char *name, uint64_t *type, GError **error)
{
    for (*type = 0; fps_value_type_names[*type] != NULL; ++*type)
        if (name == NULL || g_str_equal(name, fps_value_type_names[*type]))
            return true;
    g_autofree char *advice = fps_text_suggest(name, fps_value_type_names);
    return fps_fail(error, FPS_INVALID, "--type: %s", advice);
}

/* Says so if the file's optimizer will not go on where it stopped. */
static void note_unused_state(const flexps_table *table, const fps_table_file *file)
{
    uint64_t saved = file->saved_spec.optimizer, own = flexps_spec_of(table)->optimizer;
    if (file->saved_spec.width > 0 && saved != own)
        fps_log("%s was saved with the optimizer %s; the table exists, and keeps its own, %s",
                file->path, fps_optimizer_names[saved], fps_optimizer_names[own]);
    else if (fps_state_bytes(&file->saved_spec) > 0 && file->state == NULL && file->rows.count > 0)
        fps_log("%s has no state for its optimizer %s", file->path, fps_optimizer_names[saved]);
}

/* The whole file is read before anything changes. A table that was created for it is dropped if the
 * rows are refused. */
static bool load(fps_ctl *ctl, flexps *cluster, GError **error)
{
    const char *name = ctl->arguments[1];
    uint64_t type = 0, mebibytes = 0;
    g_autoptr(flexps_table) table = NULL;
    if (!parse_type(ctl->options.type, &type, error) ||
        !fps_option_count("limit", ctl->options.limit, 1, UINT32_MAX, &mebibytes, error))
        return false;
    flexps_status found = flexps_open(cluster, name, &table);
    if (found != FLEXPS_NOT_FOUND && !fps_library_ok(found, error))
        return false;
    if (table != NULL && mebibytes > 0)
        return fps_fail(error, FPS_INVALID, "--limit: is for a new table, and %s exists", name);
    g_auto(fps_table_file) file = {ctl->arguments[2], flexps_spec_of(table),
                                   .type = ctl->options.type != NULL ? &type : NULL};
    if (!(fps_is_npy_path(file.path) ? fps_table_file_read_npy : fps_table_file_read_text)(&file,
                                                                                           error) ||
        (table == NULL &&
         !fps_table_create_for(&file, cluster, name, mebibytes << 20, &table, error)))
        return false;
    if (!fps_table_load(table, &file, error)) {
        if (file.spec == NULL)
            flexps_drop(cluster, name);
        return false;
    }
    if (!fps_library_ok(flexps_flush(table, NULL), error))
        return false;
    note_unused_state(table, &file);
    print_result(ctl, "loaded", file.rows.count, "from");
    return true;
}

static bool drop(fps_ctl *ctl, flexps *cluster, GError **error)
{
    if (!fps_library_ok(flexps_drop(cluster, ctl->arguments[1]), error))
        return false;
    if (ctl->options.json)
        fps_print_json(json_pack("{ss}", "table", ctl->arguments[1]));
    else
        fps_print_line("dropped %s", ctl->arguments[1]);
    return true;
}

bool fps_command_tables(fps_ctl *ctl, GError **error)
{
    static const struct {
        const char *name;
        guint arguments;
        bool (*run)(fps_ctl *ctl, flexps *cluster, GError **error);
    } verbs[] = {{"list", 0, list}, {"save", 2, save}, {"load", 2, load}, {"drop", 1, drop}};
    guint given = g_strv_length(ctl->arguments);
    size_t verb = 0;
    while (given > 0 && verb < G_N_ELEMENTS(verbs) &&
           !g_str_equal(ctl->arguments[0], verbs[verb].name))
        verb++;
    if (verb == G_N_ELEMENTS(verbs) || MAX(given, 1) - 1 != verbs[verb].arguments)
        return fps_fail(
            error, FPS_INVALID,
            "usage: flexpsctl tables [list | save TABLE FILE | load TABLE FILE | drop TABLE]");
    if (verbs[verb].run != load && (ctl->options.type != NULL || ctl->options.limit != NULL))
        return fps_fail(error, FPS_INVALID, "--type and --limit go with load");
    struct fps_ctl_target target = fps_ctl_target(ctl);
    g_autoptr(flexps) cluster = NULL;
    return fps_ctl_connect(ctl, error) &&
           fps_library_ok(flexps_connect(&(struct flexps_options){target.url, target.token_file,
                                                                  .tls_dir = target.tls_dir},
                                         &cluster),
                          error) &&
           verbs[verb].run(ctl, cluster, error);
}
