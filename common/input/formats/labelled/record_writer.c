#include "common/input/formats/labelled/record_writer.h"

enum {
    TEXT_CHUNK_BYTES = 1 << 16
};

struct named {
    size_t entry;
    struct fps_field key;
};

fps_record_writer *fps_record_writer_new(struct fps_labelled_reader *ctx)
{
    fps_record_writer *writer = g_new0(fps_record_writer, 1);
    writer->parent = ctx;
    writer->named = g_array_new(FALSE, FALSE, sizeof(struct named));
    writer->key = g_string_new(NULL);
    writer->records = g_string_new(NULL);
    writer->texts = g_string_chunk_new(TEXT_CHUNK_BYTES);
    fps_lookups_start(&writer->key_lookups, ctx->keys);
    fps_lookups_start(&writer->label_lookups, ctx->labels);
    return writer;
}

void fps_record_writer_free(fps_record_writer *writer)
{
    g_free(writer->indices);
    g_free(writer->values);
    g_array_unref(writer->named);
    g_string_free(writer->key, TRUE);
    g_string_free(writer->records, TRUE);
    g_string_chunk_free(writer->texts);
    g_free(writer);
}

void fps_record_writer_begin(fps_record_writer *writer, size_t max)
{
    if (max > writer->capacity) {
        writer->capacity = 2 * max;
        writer->indices = g_renew(uint64_t, writer->indices, writer->capacity);
        writer->values = g_renew(double, writer->values, writer->capacity);
    }
    writer->count = 0;
    writer->class = writer->id = (struct fps_field){"", 0};
    if (writer->named->len > 0)
        g_array_set_size(writer->named, 0);
}

struct fps_field fps_record_writer_copy_text(fps_record_writer *writer, const char *text,
                                             size_t size_bytes)
{
    static const char padding[FPS_PADDING_BYTES] = {0};
    GString *copy = writer->key;
    if (text != copy->str)
        g_string_append_len(g_string_truncate(copy, 0), text, (gssize)size_bytes);
    g_string_append_len(copy, padding, sizeof padding);
    return (struct fps_field){
        g_string_chunk_insert_len(writer->texts, copy->str, (gssize)copy->len), size_bytes};
}

void fps_record_writer_put_named(fps_record_writer *writer)
{
    struct named named = {writer->count,
                          fps_record_writer_copy_text(writer, writer->key->str, writer->key->len)};
    g_array_append_val(writer->named, named);
    fps_record_writer_put(writer, 0, 1);
}

const char *fps_record_writer_class_error(const fps_record_writer *writer, struct fps_field name)
{
    const fps_classes *declared = writer->parent->classes;
    if (name.size > FPS_MAX_ID_BYTES)
        return "is over the " G_STRINGIFY(FPS_MAX_ID_BYTES) " bytes of a class";
    if (declared != NULL)
        return fps_classes_find(declared, name) == FPS_NO_ID ? "is not in input.classes" : NULL;
    /* None is a class beside Mild and Severe. */
    return fps_field_is_missing_marker(name) &&
                   (writer->parent->has_numeric_labels ||
                    !fps_field_among_any_case(name, FPS_WORDS("none", "."))) &&
                   !fps_field_among(name, writer->parent->input->classes)
               ? "is a missing label; set input.on_error to \"skip\" to leave such records out, "
                 "or if it names a class, list all classes in input.classes"
               : NULL;
}

static bool check_target(const fps_record_writer *writer, struct fps_cell cell, GError **error)
{
    return fabs(writer->target) <= FLT_MAX || fps_cell_fail(cell, "is too large", error);
}

bool fps_record_writer_set_label(fps_record_writer *writer, struct fps_cell cell,
                                 const struct fps_layout *layout, GError **error)
{
    enum fps_labelling labelling = writer->parent->request->labelling;
    if (labelling == FPS_LABELS_IGNORED)
        return true;
    if (labelling == FPS_LABELS_NUMBERS)
        return fps_cell_real(cell, layout, &writer->target, error) &&
               check_target(writer, cell, error);
    writer->class = fps_cell_field(cell);
    if (memchr(writer->class.text, ',', writer->class.size) != NULL &&
        fps_field_has_decimal_comma(writer->class)) {
        writer->class = fps_record_writer_copy_text(writer, writer->class.text, writer->class.size);
        g_strdelimit((char *)writer->class.text, ",", '.');
    }
    const char *cause =
        fps_cell_is_empty(cell) ? "is empty" : fps_record_writer_class_error(writer, writer->class);
    return cause == NULL || fps_cell_fail(cell, cause, error);
}

struct fps_column_request fps_label_request(const struct fps_labelled_reader *ctx,
                                            const fps_head *head, size_t position)
{
    bool is_number = ctx->request->labelling == FPS_LABELS_NUMBERS;
    return (struct fps_column_request){position, "label",
                                       is_number ? FPS_COLUMN_NUMBER : FPS_COLUMN_TEXT,
                                       fps_head_notation(head, position), .is_required = is_number};
}

bool fps_record_writer_take_label(fps_record_writer *writer, const fps_column_batch *batch,
                                  size_t column, size_t row, GError **error)
{
    struct fps_cell cell = fps_column_batch_cell(batch, column, row);
    if (writer->parent->request->labelling != FPS_LABELS_NUMBERS)
        return fps_record_writer_set_label(writer, cell, NULL, error);
    writer->target = fps_column_batch_number(batch, column, row);
    return check_target(writer, cell, error);
}

static void flush(fps_record_writer *writer)
{
    fps_lookups_flush(&writer->key_lookups);
    fps_lookups_flush(&writer->label_lookups);
}

/* Appends all of a record but its entries. */
static struct fps_labelled_record *append(fps_record_writer *writer, uint64_t line,
                                          enum fps_labelled_form form, size_t count)
{
    struct fps_labelled_record head = {.target = writer->target,
                                       .count = (uint32_t)count,
                                       .form = (uint16_t)form,
                                       .id_bytes = (uint16_t)writer->id.size};
    size_t at = writer->records->len, size = fps_labelled_bytes(&head);
    if (at + size >= writer->records->allocated_len)
        flush(writer); /* pending lookups point into the records, which are about to move */
    struct fps_labelled_record *record =
        (void *)(g_string_set_size(writer->records, at + size)->str + at);
    memset((char *)record + size - 8, 0, 8);
    *record = head;
    memcpy((char *)record->keys + fps_labelled_entry_bytes(record), writer->id.text,
           writer->id.size);
    if (writer->parent->request->labelling == FPS_LABELS_CLASSES)
        fps_lookups_add(&writer->label_lookups, writer->class, &record->class);
    if (writer->record_count++ == 0)
        writer->line = line;
    writer->entries += count;
    writer->has_values |= form != FPS_LABELLED_ONES;
    return record;
}

static void look_up_index(fps_record_writer *writer, uint64_t index, uint32_t *temp_id)
{
    char digits[FPS_DECIMAL_BYTES];
    struct fps_field key = fps_field_decimal(index, digits);
    fps_lookups_add(&writer->key_lookups, fps_record_writer_copy_text(writer, key.text, key.size),
                    temp_id);
}

static void look_up_keys(fps_record_writer *writer, uint32_t *keys)
{
    const struct named *named = (const void *)writer->named->data;
    size_t next = 0, unmarked = 0; /* in `named`; and the first entry not yet marked */
    for (size_t entry = 0; entry < writer->count; entry++) {
        bool is_named = next < writer->named->len && named[next].entry == entry;
        keys[entry] = (uint32_t)writer->indices[entry];
        if (!is_named && writer->indices[entry] < FPS_NUMERIC_ID_LIMIT)
            continue;
        fps_lookups_mark(&writer->key_lookups, keys + unmarked, entry - unmarked);
        unmarked = entry + 1;
        if (is_named)
            fps_lookups_add(&writer->key_lookups, named[next++].key, &keys[entry]);
        else
            look_up_index(writer, writer->indices[entry], &keys[entry]);
    }
    fps_lookups_mark(&writer->key_lookups, keys + unmarked, writer->count - unmarked);
}

/* The smallest form that holds the staged values exactly. */
static enum fps_labelled_form staged_form(const fps_record_writer *writer)
{
    bool ones = true, floats = true;
    for (size_t entry = 0; entry < writer->count; entry++) {
        ones &= writer->values[entry] == 1;
        floats &= writer->values[entry] == (float)writer->values[entry];
    }
    return ones ? FPS_LABELLED_ONES : floats ? FPS_LABELLED_PAIRS : FPS_LABELLED_DOUBLES;
}

void fps_record_writer_add(fps_record_writer *writer, uint64_t line)
{
    struct fps_labelled_record *record = append(writer, line, staged_form(writer), writer->count);
    void *values = record->keys + record->count;
    if (record->form == FPS_LABELLED_DOUBLES)
        memcpy(values, writer->values, writer->count * sizeof *writer->values);
    for (size_t entry = 0; record->form == FPS_LABELLED_PAIRS && entry < writer->count; entry++)
        ((float *)values)[entry] = (float)writer->values[entry];
    look_up_keys(writer, record->keys);
}

void fps_record_writer_add_dense(fps_record_writer *writer, uint64_t line,
                                 enum fps_labelled_form form, const void *values, size_t count)
{
    struct fps_labelled_record *record = append(writer, line, form, count);
    memcpy(record->keys, values, fps_labelled_entry_bytes(record));
}

void fps_record_writer_end_block(void *state)
{
    fps_record_writer *writer = state;
    struct fps_labelled_reader *ctx = writer->parent;
    flush(writer);
    g_string_chunk_clear(writer->texts);
    if (writer->record_count == 0)
        return;
    /* Until the blocks are in order, `first` holds their counts. */
    struct fps_labelled_block block = {ctx->file, writer->line, .first = writer->record_count};
    g_autoptr(GError) spool_error = NULL;
    fps_spool_add(ctx->data->spool, g_bytes_new(writer->records->str, writer->records->len),
                  &block.index, &spool_error);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ctx->lock);
    if (ctx->spool_error == NULL)
        ctx->spool_error = g_steal_pointer(&spool_error);
    *fps_list_add(ctx->data->blocks) = block;
    ctx->data->entries += writer->entries;
    ctx->data->has_values |= writer->has_values;
    ctx->data->size_bytes += writer->records->len;
    g_string_truncate(writer->records, 0);
    writer->record_count = writer->entries = 0;
}
