/* What a head shows of one column. */
#include "common/base/text.h"
#include "common/input/detect/head.h"

enum {
    MAX_SUGGESTED_NAMES = 50,
    RECORDS_OF_A_CATEGORY = 10, /* sentences that average this many records are categories */
    MIN_TEXT_RECORDS = 8,
    MAX_LEVELS = 30,
};

/* A site's names stay out of a message, since its first line could be a record. */
static bool fail_unknown_name(const fps_head *head, const char *name, const char *key,
                              GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, g_free, TRUE);
    for (size_t i = 0; head->names != NULL && i < MIN(head->width, MAX_SUGGESTED_NAMES); i++)
        g_ptr_array_add(names, g_strdup(fps_text_excerpt(head->names[i]).text));
    g_autofree char *advice =
        head->names == NULL ? g_strdup("there is no header, so give its number")
        : head->is_private  ? NULL
                            : fps_text_suggest(name, (const char **)names->pdata);
    return fps_fail(error, FPS_CONFLICT, "no column is named \"%s\" (input.%s)%s%s",
                    fps_text_excerpt(name).text, key, advice != NULL ? "; " : "",
                    advice != NULL ? advice : "");
}

bool fps_head_find_column(const fps_head *head, const struct fps_column *asked, const char *key,
                          size_t *column, GError **error)
{
    *column = asked->name != NULL ? fps_names_find(head->names, asked->name) : asked->number - 1;
    if (!fps_column_is_set(asked) || *column < head->width)
        return true;
    return asked->name != NULL
               ? fail_unknown_name(head, asked->name, key, error)
               : fps_fail(error, FPS_CONFLICT, "there is no column %zu, only %zu (input.%s)",
                          *column + 1, head->width, key);
}

/* A few values that recur and are not all amounts of one kind, such as 0, 1, 2 and 3+. */
static bool has_levels(const fps_head *head, size_t column)
{
    const struct fps_column_profile *profile = &head->profiles[column];
    uint64_t filled = fps_column_profile_filled(profile);
    bool is_mixed =
        profile->has_other_units || profile->words > 0 || 10 * profile->integers > filled;
    return is_mixed && profile->with_unit > 0 && profile->compounds == 0 &&
           20 * (profile->with_unknown_unit + profile->with_digits) >= filled &&
           fps_record_sample_distinct(&head->sample, 0, column) <= MIN(filled / 5, MAX_LEVELS);
}

enum fps_column_type fps_head_type(const fps_head *head, size_t column)
{
    const struct fps_column_profile *profile = &head->profiles[column];
    enum fps_column_type type = fps_column_profile_type(profile);
    if (type == FPS_COLUMN_NUMBER && has_levels(head, column))
        return FPS_COLUMN_WORD;
    if (type != FPS_COLUMN_TEXT)
        return type;
    size_t distinct = fps_record_sample_distinct(&head->sample, 0, column);
    uint64_t filled = fps_column_profile_filled(profile);
    bool repeats = distinct * RECORDS_OF_A_CATEGORY <= filled ||
                   (distinct < MIN_TEXT_RECORDS && 2 * distinct <= filled);
    return repeats ? FPS_COLUMN_WORD : FPS_COLUMN_TEXT;
}

bool fps_head_is_distinct(const fps_head *head, size_t column)
{
    size_t count = head->sample.records.count;
    return count > 1 && fps_record_sample_distinct(&head->sample, 0, column) == count;
}

/* Every fraction has three decimals, as 2.311 has, though 850 has none. */
static bool may_group_with_points(const fps_head *head, const struct fps_column_profile *profile)
{
    return *head->layout.dialect.separator != ',' && head->keys == NULL && profile->hundreds > 0 &&
           profile->fractions > 1;
}

struct fps_column_notation fps_head_notation(const fps_head *head, size_t column)
{
    struct fps_column_notation notation = fps_column_profile_notation(
        column < head->width ? &head->profiles[column] : &(struct fps_column_profile){0},
        head->input);
    if (notation.decimal == FPS_DECIMAL_UNKNOWN)
        notation.decimal = head->layout.decimal;
    if (notation.decimal == FPS_DECIMAL_UNKNOWN && column < head->width &&
        may_group_with_points(head, &head->profiles[column]))
        notation.decimal = FPS_DECIMAL_MIXED;
    return notation;
}

char *fps_head_column_name(const fps_head *head, size_t column)
{
    if (head->names == NULL)
        return g_strdup_printf("%zu", column + 1);
    return *head->names[column] != '\0' ? g_strdup(head->names[column])
                                        : g_strdup_printf("column %zu", column + 1);
}
