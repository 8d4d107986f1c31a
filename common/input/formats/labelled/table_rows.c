#include "common/input/formats/labelled/table_rows.h"

#include "common/input/values/words.h"

enum {
    LINE_BITS = 40
};

static void put_category(fps_record_writer *writer, size_t column, struct fps_field name)
{
    char digits[FPS_DECIMAL_BYTES];
    struct fps_field number = fps_field_decimal((uint32_t)column, digits);
    char *key = g_string_set_size(writer->key, number.size + 1 + name.size)->str;
    key = mempcpy(key, number.text, number.size);
    *key++ = '=';
    memcpy(key, name.text, name.size);
    fps_record_writer_put_named(writer);
}

/* Each word counts once. */
static void put_words(fps_record_writer *writer, size_t column, struct fps_field text)
{
    g_autoptr(GString) words = g_string_new(NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    fps_words_split(text, words);
    for (char *word = words->str; word < words->str + words->len; word += strlen(word) + 1)
        if (g_hash_table_add(seen, word))
            put_category(writer, column, fps_text_field(word));
}

static bool take_category(fps_record_writer *writer, const struct fps_table_feature *feature,
                          struct fps_cell cell, struct fps_field text, GError **error)
{
    struct fps_field name = fps_category_name(text);
    if (feature->declared != NULL && name.size > 0) {
        uint32_t number = fps_spellings_find(feature->declared, name);
        if (number == FPS_NO_ID)
            return fps_cell_fail(cell, "is not in input.categories", error);
        name = fps_category_name(
            fps_text_field(json_string_value(json_array_get(feature->categories, number))));
    }
    put_category(writer, feature->column, name);
    return true;
}

/* Plain numbers in a column that began empty need no second reading. */
static void take_open(fps_record_writer *writer, struct fps_table_feature *feature,
                      struct fps_field text, uint64_t line)
{
    double value = 0;
    if (text.size == 0 || fps_field_is_missing_marker(text)) {
        put_category(writer, feature->column, fps_text_field(""));
        return;
    }
    bool is_plain = fps_field_real(text, '.', &value) && !fps_field_is_code(text) &&
                    fabs(value) <= writer->parent->max_value;
    fps_record_writer_put(writer, feature->column, is_plain ? value : 0);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&writer->parent->lock);
    fps_column_profile_add(&feature->profile, text, NULL);
    feature->has_changed |= !is_plain;
    /* The column's unit is that of its earliest cell, whichever thread comes first. */
    uint64_t place = (uint64_t)writer->parent->file << LINE_BITS | line;
    struct fps_amount amount;
    if (!is_plain && (feature->unit_place == 0 || place < feature->unit_place) &&
        fps_amount_parse(text, &amount) && *amount.unit != '\0') {
        memcpy(feature->profile.unit, amount.unit, sizeof amount.unit);
        feature->unit_place = place;
    }
}

static bool take_feature(fps_record_writer *writer, struct fps_table_feature *feature,
                         const fps_column_batch *batch, size_t index, size_t row, GError **error)
{
    union fps_column_cell cell = fps_column_batch_column(batch, index)[row];
    enum fps_column_type type = batch->requests[index].type;
    if (type == FPS_COLUMN_WORD)
        return take_category(writer, feature, fps_column_batch_cell(batch, index, row), cell.text,
                             error);
    if (type == FPS_COLUMN_TEXT && feature->is_open)
        take_open(writer, feature, cell.text, batch->records[row].line);
    else if (type == FPS_COLUMN_TEXT)
        put_words(writer, feature->column, cell.text);
    else if (isnan(cell.number))
        put_category(writer, feature->column, fps_text_field(""));
    else if (fabs(cell.number) > writer->parent->max_value)
        return fps_cell_fail(fps_column_batch_cell(batch, index, row), "is too large", error);
    else
        fps_record_writer_put(writer, feature->column, cell.number);
    return true;
}

/* A spreadsheet's last row may add up the others. A firm named Total does not have their sum. */
static bool check_not_total(const fps_labelled_table *t, const fps_column_batch *batch, size_t row,
                            GError **error)
{
    static const char *const words[] = {"total",    "totals", "total:", "grand total",
                                        "subtotal", "sum",    NULL};
    const struct fps_record *record = &batch->records[row];
    char initial = g_ascii_tolower(*record->fields[0].text);
    struct fps_amount label;
    return (initial != 't' && initial != 's' && initial != 'g') ||
           !fps_field_among_any_case(record->fields[0], words) ||
           !fps_amount_parse(fps_record_field(record, t->map.label), &label) ||
           fmax(label.with_point, label.with_comma) <= t->max_label ||
           fps_fail(
               error, FPS_INVALID,
               "\"%s\" looks like a row of totals; remove it, or set input.on_error to \"skip\"",
               fps_record_excerpt(record).text);
}

static bool take_row(fps_record_writer *writer, const fps_column_batch *batch, size_t row,
                     GError **error)
{
    const fps_labelled_table *t = writer->parent->format;
    size_t count = t->features.count, entries = count;
    for (size_t i = 0; t->has_text && i < count; i++) /* normalized text can be longer */
        if (batch->requests[i].type == FPS_COLUMN_TEXT)
            entries += 2 * fps_column_batch_text(batch, i, row).size;
    if (!check_not_total(t, batch, row, error))
        return false;
    fps_record_writer_begin(writer, entries + 1);
    for (size_t i = 0; i < count; i++)
        if (!take_feature(writer, &t->features.at[i], batch, i, row, error))
            return false;
    if (!fps_record_writer_take_label(writer, batch, count, row, error))
        return false;
    writer->id = fps_column_batch_text(batch, count + 1, row);
    fps_record_writer_add(writer, batch->records[row].line);
    return true;
}

/* A leading zero makes codes of whole numbers, unless there are fractions too. */
static void note_traits(struct fps_labelled_reader *ctx, struct fps_table_feature *feature,
                        unsigned traits)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&ctx->lock);
    feature->profile.codes += (traits & FPS_HAS_CODE) != 0;
    feature->profile.fractions += (traits & FPS_HAS_FRACTION) != 0;
    feature->has_changed = feature->profile.codes > 0 && feature->profile.fractions == 0;
}

bool fps_labelled_table_take_rows(void *state, const fps_column_batch *batch, size_t *row,
                                  size_t end, GError **error)
{
    fps_record_writer *writer = state;
    const fps_labelled_table *t = writer->parent->format;
    for (size_t i = 0; i < t->features.count; i++)
        if (t->features.at[i].may_have_codes && batch->traits[i] != 0)
            note_traits(writer->parent, &t->features.at[i], batch->traits[i]);
    size_t first = *row;
    while (*row < end && take_row(writer, batch, *row, error))
        ++*row;
    fps_unique_columns_watch(&t->unique, batch->records + first, *row - first);
    return *row == end;
}
