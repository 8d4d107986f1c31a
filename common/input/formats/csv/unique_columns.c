#include "common/input/formats/csv/unique_columns.h"

#include "common/input/formats/csv/column_types.h"

/* A few records that were saved twice leave a column of ids what it is. */
#define MIN_MEAN_MATCHES 1.5

static void *key_of(struct fps_field cell)
{
    return GSIZE_TO_POINTER(fps_field_hash(cell));
}

void fps_unique_columns_add(fps_unique_columns *unique, const fps_head *head, size_t column,
                            bool must_repeat)
{
    GHashTable *hashes = g_hash_table_new(NULL, NULL);
    FPS_EACH (record, head->sample.records)
        g_hash_table_add(hashes, key_of(fps_record_field(record, column)));
    *fps_list_add(*unique) =
        (struct fps_unique_column){column, column, must_repeat, head->profiles[column], hashes, 0};
}

void fps_unique_columns_clear(fps_unique_columns *unique)
{
    FPS_EACH (each, *unique)
        g_hash_table_unref(each->hashes);
    fps_list_clear(*unique);
}

void fps_unique_columns_bind(fps_unique_columns *unique, const fps_column_set *column_set,
                             const fps_head *head)
{
    FPS_EACH (each, *unique)
        if (head->names != NULL && column_set->has_header)
            each->position = fps_names_find(head->names, column_set->columns.at[each->column].name);
}

void fps_unique_columns_watch(const fps_unique_columns *unique, const struct fps_record *records,
                              size_t count)
{
    FPS_EACH (each, *unique) {
        gssize matches = 0;
        for (size_t row = 0; row < count; row++)
            matches += g_hash_table_contains(
                each->hashes, key_of(fps_record_field(&records[row], each->position)));
        if (matches > 0)
            g_atomic_pointer_add(&each->matches, matches);
    }
}

bool fps_unique_columns_finish(const fps_unique_columns *unique, fps_column_set *column_set,
                               const struct fps_input *input, bool is_private, bool *has_changed,
                               GError **error)
{
    FPS_EACH (each, *unique) {
        struct fps_column_info *info = &column_set->columns.at[each->column];
        bool repeats = (double)each->matches >= MIN_MEAN_MATCHES * g_hash_table_size(each->hashes);
        if (!repeats && each->must_repeat)
            return fps_fail(error, FPS_CONFLICT,
                            "the column \"%s\" has a different word in each record; name it in "
                            "input.columns as id, ignore or categorical",
                            fps_text_excerpt(info->name).text);
        *has_changed |= repeats;
        if (repeats && (!fps_column_set_index(column_set, each->column, error) ||
                        !fps_csv_retype(info, &each->profile, input, is_private, error)))
            return false;
    }
    return true;
}
