#include "common/input/formats/labelled/record_writer.h"
#include "common/input/ids/id_remap.h"
#include "common/os/daemon.h"

#include <stdlib.h>

enum {
    MANY_KEYS = 1 << 20 /* their dictionary leaves enough freed memory to be worth returning */
};

struct format {
    const char *name;
    bool (*read)(struct fps_labelled_reader *ctx, GError **error);
    const char *accepted[11], *refused[6];
};

static const struct format formats[] = {
    {"libsvm", fps_libsvm_read, {"scale", "classes", "decimal"}, {"header", "missing"}},
    {"idx",
     fps_idx_read,
     {"scale", "classes", "labels_file"},
     {"header", "missing", "separator", "comment"}},
    {"csv",
     fps_csv_read,
     {"scale", "classes", "categories", "id", "label", "features", "categorical", "ignore", "dates",
      "decimal"},
     {NULL}},
    {"labelled-text", fps_labelled_text_read, {"classes", "decimal"}, {"separator", "comment"}},
};

static const struct format text_csv = {
    "csv", fps_labelled_text_read_csv, {"classes", "id", "label", "text", "decimal"}, {NULL}};

static const struct format *find_format(const struct fps_labelled_request *request, GError **error)
{
    const char *name = fps_format_is_table(request->format) ? "csv" : request->format;
    const struct format *format = formats;
    while (format + 1 < formats + G_N_ELEMENTS(formats) && strcmp(format->name, name) != 0)
        format++;
    struct fps_input input = *fps_source_input(request->source);
    if (format->read == fps_csv_read && fps_column_is_set(&input.columns.text))
        format = &text_csv;
    input.format = (char *)format->name;
    g_autofree char *reason = g_strdup_printf("the format is \"%s\"", format->name);
    bool ok = (fps_input_accept_only(&input, format->accepted, error) ||
               (format == &text_csv && fps_fail_within(error, "with input.columns.text, "))) &&
              fps_input_refuse(&input, format->refused, reason, error) &&
              (request->labelling != FPS_LABELS_IGNORED || !request->trains ||
               fps_input_refuse(&input, (const char *[]){"classes", "labels_file", NULL},
                                "the app needs no labels", error)) &&
              (request->labelling != FPS_LABELS_NUMBERS ||
               fps_input_refuse(&input, (const char *[]){"classes", NULL}, "the labels are numbers",
                                error));
    return ok || fps_error_recode(error, FPS_CONFLICT) ? format : NULL;
}

static int in_file_order(const void *left, const void *right)
{
    const struct fps_labelled_block *a = left, *b = right;
    return a->file != b->file ? (a->file > b->file) - (a->file < b->file)
                              : (a->line > b->line) - (a->line < b->line);
}

static void order_blocks(fps_labelled_data *data)
{
    qsort(data->blocks.at, data->blocks.count, sizeof *data->blocks.at, in_file_order);
    FPS_EACH (block, data->blocks) {
        uint64_t count = block->first;
        block->first = data->count;
        data->count += count;
    }
}

struct remaps {
    const fps_id_remap *keys, *labels;
};

static void remap_block(const void *context, void *data, size_t size_bytes)
{
    const struct remaps *remaps = context;
    for (char *at = data; at < (char *)data + size_bytes; at += fps_labelled_bytes((void *)at)) {
        struct fps_labelled_record *record = (void *)at;
        if (!fps_labelled_is_dense(record))
            fps_id_remap_apply(remaps->keys, record->keys, record->count, 1);
        if (remaps->labels != NULL)
            fps_id_remap_apply(remaps->labels, &record->class, 1, 1);
    }
}

static bool finish(struct fps_labelled_reader *ctx, GError **error)
{
    fps_labelled_data *data = ctx->data;
    if (ctx->spool_error != NULL) {
        g_propagate_error(error, g_steal_pointer(&ctx->spool_error));
        return false;
    }
    order_blocks(data);
    g_autoptr(fps_id_remap) keys = fps_id_remap_new(ctx->keys, &data->keys, error);
    g_autoptr(fps_id_remap) labels =
        keys != NULL ? fps_id_remap_new(ctx->labels, &data->labels, error) : NULL;
    struct remaps remaps = {keys, ctx->request->labelling == FPS_LABELS_CLASSES ? labels : NULL};
    return labels != NULL &&
           fps_spool_edit(data->spool, fps_source_resources(ctx->request->source)->threads,
                          remap_block, &remaps, error);
}

static fps_classes *declared_classes(const struct fps_labelled_request *request)
{
    char **names = fps_source_input(request->source)->classes;
    fps_classes *classes = names != NULL && request->trains ? fps_classes_new() : NULL;
    for (; classes != NULL && *names != NULL; names++)
        fps_classes_add(classes, fps_text_field(*names));
    return classes;
}

static fps_labelled_data *read_once(const struct fps_labelled_request *request,
                                    struct fps_plan *plan, GError **error)
{
    const struct format *format = find_format(request, error);
    if (format == NULL)
        return NULL;
    const struct fps_resources *resources = fps_source_resources(request->source);
    g_autoptr(fps_labelled_data) data = g_new0(fps_labelled_data, 1);
    data->expects_missing = request->expects_missing;
    data->spool = fps_spool_new(resources->memory_bytes / 2, resources->spill_dir);
    g_autoptr(fps_reader) reader = fps_reader_new(request->source, plan);
    g_autoptr(fps_dictionary) keys = fps_dictionary_new();
    g_autoptr(fps_dictionary) labels = fps_dictionary_new();
    g_autoptr(fps_classes) classes = declared_classes(request);
    g_autoptr(GPtrArray) writers =
        g_ptr_array_new_full(resources->threads, (GDestroyNotify)fps_record_writer_free);
    struct fps_labelled_reader ctx = {request,
                                      fps_source_input(request->source),
                                      plan,
                                      reader,
                                      .keys = keys,
                                      .labels = labels,
                                      .classes = classes,
                                      .max_value = FLT_MAX / MAX(2 * request->scale, 1),
                                      .data = data};
    for (unsigned thread = 0; thread < resources->threads; thread++)
        g_ptr_array_add(writers, fps_record_writer_new(&ctx));
    ctx.writers = writers->pdata;
    g_mutex_init(&ctx.lock);
    bool ok = format->read(&ctx, error) && finish(&ctx, error);
    g_mutex_clear(&ctx.lock);
    g_clear_error(&ctx.spool_error);
    return ok ? g_steal_pointer(&data) : NULL;
}

fps_labelled_data *fps_labelled_data_read(const struct fps_labelled_request *request,
                                          struct fps_plan *plan, GError **error)
{
    size_t notes = plan->notes.count;
    fps_labelled_data *data = read_once(request, plan, error);
    if (data != NULL && fps_ids_count(data->keys) >= MANY_KEYS)
        fps_process_trim();
    if (data == NULL || !data->is_retyped)
        return data;
    g_auto(fps_column_set) column_set = data->column_set;
    data->column_set = (fps_column_set){0};
    fps_labelled_data_free(data);
    while (plan->notes.count > notes)
        g_free(plan->notes.at[--plan->notes.count].text);
    struct fps_labelled_request again = *request;
    again.column_set = &column_set;
    if ((data = read_once(&again, plan, error)) == NULL)
        return NULL;
    data->column_set = column_set;
    column_set = (fps_column_set){0};
    return data;
}

void fps_labelled_data_free(fps_labelled_data *data)
{
    fps_spool_free(data->spool);
    fps_list_clear(data->blocks);
    g_clear_pointer(&data->keys, fps_ids_free);
    g_clear_pointer(&data->labels, fps_ids_free);
    fps_column_set_clear(&data->column_set);
    g_free(data);
}

GBytes *fps_labelled_data_block(const fps_labelled_data *data, size_t index, GError **error)
{
    return fps_spool_get(data->spool, data->blocks.at[index].index, error);
}
