/* The formats `csv` and `jsonl` for labelled records. The first file decides the column set, unless
 * a model has. Where its head leaves a column's type open, or later cells contradict it, the column
 * is typed anew from all of them, and the input must be read again. */
#include "common/input/formats/csv/column_types.h"
#include "common/input/formats/csv/column_uses.h"
#include "common/input/formats/csv/decisions.h"
#include "common/input/formats/labelled/table_rows.h"

static void clear_table(fps_labelled_table *t)
{
    fps_column_map_clear(&t->map);
    FPS_EACH (feature, t->features)
        g_clear_pointer(&feature->declared, fps_spellings_free);
    fps_list_clear(t->features);
    g_free(t->requests);
    fps_unique_columns_clear(&t->unique);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_labelled_table, clear_table)

static void declare_categories(fps_labelled_table *t, json_t *declared)
{
    const char *name = NULL;
    json_t *values = NULL;
    json_object_foreach (declared, name, values) {
        size_t column = fps_column_set_resolve(t->map.column_set, name);
        FPS_EACH (feature, t->features) {
            if (feature->column != column || feature->declared != NULL)
                continue;
            feature->declared = fps_spellings_new();
            feature->categories = values;
            for (uint32_t i = 0; i < json_array_size(values); i++)
                fps_spellings_add(
                    feature->declared,
                    fps_category_name(fps_text_field(json_string_value(json_array_get(values, i)))),
                    i);
        }
    }
}

/* Whether the head has not shown the column's type, or how its cells are written. */
static bool is_open(const struct fps_column_info *info, const struct fps_column_profile *profile)
{
    enum fps_date_order order = FPS_DATES_AUTO;
    if (info->type == FPS_COLUMN_DATE)
        return info->notation.date_order == FPS_DATES_AUTO &&
               !fps_date_evidence_order(&profile->date_evidence, &order, NULL);
    return info->type == FPS_COLUMN_BLANK ||
           (info->type == FPS_COLUMN_NUMBER && 2 * profile->with_unknown_unit > profile->numbers) ||
           (info->type == FPS_COLUMN_NUMBER && profile->unclear > 0 &&
            info->notation.decimal == FPS_DECIMAL_UNKNOWN);
}

static void list_features(fps_labelled_table *t, const fps_head *head,
                          const struct fps_labelled_reader *ctx)
{
    const fps_column_set *set = t->map.column_set;
    for (size_t column = 0; column < set->columns.count; column++) {
        const struct fps_column_info *info = &set->columns.at[column];
        if (!fps_column_use_is_feature(info->use))
            continue;
        struct fps_table_feature *feature = fps_list_add(t->features);
        feature->column = column;
        t->has_text |= info->type == FPS_COLUMN_TEXT;
        if (ctx->request->column_set != NULL)
            continue;
        feature->profile = head->profiles[column];
        feature->is_open = is_open(info, &feature->profile);
        feature->may_have_codes = info->type == FPS_COLUMN_NUMBER && !feature->is_open &&
                                  feature->profile.integers == feature->profile.numbers;
    }
    t->requests = g_new0(struct fps_column_request, t->features.count + 2);
    if (ctx->request->trains)
        declare_categories(t, ctx->input->categories);
}

static bool request_features(fps_labelled_table *t, const fps_head *head, bool trains,
                             GError **error)
{
    for (size_t i = 0; i < t->features.count; i++) {
        const struct fps_table_feature *feature = &t->features.at[i];
        const struct fps_column_info *info = &t->map.column_set->columns.at[feature->column];
        struct fps_column_request *request = &t->requests[i];
        *request = (struct fps_column_request){
            t->map.positions[feature->column], info->name,
            feature->is_open                 ? FPS_COLUMN_TEXT
            : info->type == FPS_COLUMN_BLANK ? FPS_COLUMN_NUMBER
                                             : info->type,
            .advice = trains ? "correct it, or list it in input.missing or the column in "
                               "input.columns.categorical"
                             : "correct it, or list it in input.missing"};
        if (!feature->is_open &&
            !fps_column_map_notation(&t->map, head, feature->column, &request->notation, error))
            return false;
    }
    return true;
}

/* Only predictions need ids. */
static bool bind_ids(fps_labelled_table *t, const fps_head *head, fps_labelled_data *data,
                     bool is_first, GError **error)
{
    if ((is_first || head->names != NULL) && !fps_column_map_find_id(&t->map, head, error))
        return false;
    if (is_first)
        data->has_ids = t->map.id != FPS_NO_COLUMN;
    return !data->has_ids || t->map.id != FPS_NO_COLUMN ||
           fps_fail(error, FPS_CONFLICT,
                    "there is no column of ids, as there is in the first part");
}

/* The greatest label that is no sum of those in the head, whose last record may be the total. */
static double max_label_of(const fps_head *head, size_t label)
{
    double sum = 0, max = 0;
    for (size_t row = 0; row + 1 < head->sample.records.count; row++) {
        struct fps_amount amount;
        if (!fps_amount_parse(fps_record_sample_field(&head->sample, row, label), &amount))
            continue;
        double value = fmin(amount.with_point, amount.with_comma);
        sum += value;
        max = fmax(max, value);
    }
    return max > 0 ? fmax(max, 0.99 * sum) : INFINITY;
}

static bool begin_file(fps_labelled_table *t, fps_head *head, struct fps_labelled_reader *ctx,
                       GError **error)
{
    const struct fps_labelled_request *request = ctx->request;
    bool is_first = t->requests == NULL, labelled = request->labelling != FPS_LABELS_IGNORED;
    bool predicts = !labelled && !request->trains;
    if (t->map.column_set == NULL) {
        t->map.column_set = &ctx->data->column_set;
        if (!fps_csv_assign_uses(head, labelled, &ctx->data->column_set, &t->unique, error))
            return false;
    }
    if (!fps_column_map_bind(&t->map, head, labelled, error) ||
        (predicts && !bind_ids(t, head, ctx->data, is_first, error)))
        return false;
    if (is_first)
        list_features(t, head, ctx);
    else
        fps_unique_columns_bind(&t->unique, t->map.column_set, head);
    t->max_label = labelled ? max_label_of(head, t->map.label) : INFINITY;
    ctx->has_numeric_labels = labelled && head->profiles[t->map.label].numbers > 0;
    bool has_ids = ctx->data->has_ids;
    t->requests[t->features.count] = fps_label_request(ctx, head, t->map.label);
    t->requests[t->features.count + 1] = (struct fps_column_request){
        has_ids ? t->map.id : FPS_NO_COLUMN, "id", FPS_COLUMN_WORD, .is_required = has_ids};
    head->layout.dialect.keeps_empty_rows |= predicts && !has_ids;
    head->layout.dialect.refuses_new_keys =
        request->trains && ctx->input->columns.features.count == 0;
    return request_features(t, head, request->trains, error);
}

static bool read_file(fps_labelled_table *t, struct fps_labelled_reader *ctx, GError **error)
{
    g_auto(fps_known_columns) known = {0};
    const fps_column_set *set = t->map.column_set;
    for (size_t c = 0; set != NULL && c < set->columns.count; known.width = ++c)
        if (set->has_header && set->columns.at[c].use != FPS_USE_NONE)
            fps_known_columns_add(&known, set->columns.at[c].name);
    struct fps_format_spec spec = {.needs_two_columns =
                                       ctx->request->labelling != FPS_LABELS_IGNORED};
    g_auto(fps_head) head = {.spec = &spec,
                             .known = set != NULL ? &known : NULL,
                             .is_private = ctx->request->is_private};
    if (!fps_reader_open_head(ctx->reader, ctx->file, &head, error))
        return false;
    if (head.layout.start == NULL)
        return true;
    if (!begin_file(t, &head, ctx, error))
        return fps_head_fail_at(&head, error);
    fps_csv_add_decisions(ctx->reader, &head, &t->map);
    struct fps_batch_handler handler = {fps_labelled_table_take_rows, fps_record_writer_end_block,
                                        ctx->writers, NULL};
    return fps_reader_read_batches(ctx->reader, &head.layout, t->requests, t->features.count + 2,
                                   &handler, error);
}

static bool retype(const fps_labelled_table *t, struct fps_labelled_reader *ctx, GError **error)
{
    fps_labelled_data *data = ctx->data;
    bool is_private = ctx->request->is_private;
    bool ok = fps_unique_columns_finish(&t->unique, &data->column_set, ctx->input, is_private,
                                        &data->is_retyped, error);
    FPS_EACH (feature, t->features) {
        data->is_retyped |= feature->has_changed;
        if (ok && feature->has_changed)
            ok = fps_csv_retype(&data->column_set.columns.at[feature->column], &feature->profile,
                                ctx->input, is_private, error);
    }
    if (ok || is_private)
        return ok;
    g_prefix_error(error, "%s: ", fps_source_file_at(ctx->request->source, 0)->name);
    return fps_error_recode(error, FPS_INVALID);
}

bool fps_csv_read(struct fps_labelled_reader *ctx, GError **error)
{
    g_auto(fps_labelled_table) t = {.map.column_set = ctx->request->column_set};
    bool ok = true;
    ctx->format = &t;
    for (; ok && ctx->file < fps_source_file_count(ctx->request->source); ctx->file++)
        ok = read_file(&t, ctx, error);
    ctx->format = NULL;
    return ok && fps_reader_finish(ctx->reader, error) && retype(&t, ctx, error);
}
