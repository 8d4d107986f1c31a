/* Whether the rows of a series are really several series, and which columns tell them apart. */
#include "common/input/formats/series/rows.h"

#include <math.h>

enum {
    MIN_REPEATS = 3,
    MIN_SERIES_ROWS = 4, /* on average */
    MAX_JOINT_KEYS = 3,
    MAX_UNNAMED_NUMBERS = 100,      /* a column with more is a quantity */
    FILE_KEY = FPS_MAX_SERIES_KEYS, /* the file that a row is from counts as a column */
};

static bool is_named_key(const char *name)
{
    return fps_name_is(name, FPS_WORDS("id", "uniqueid", "key", "name", "group", "variable")) ||
           fps_name_has(name, FPS_WORDS("series", "symbol", "ticker", "store", "item", "product",
                                        "sku", "sensor", "station", "device", "meter", "site",
                                        "host", "entity", "country", "region", "city", "location"));
}

static bool is_bound_time(const fps_series_format *format, const struct fps_series_binding *binding,
                          size_t column)
{
    for (unsigned part = 0; part < FPS_TIME_PARTS; part++)
        if (fps_series_has_part(format, part) && binding->parts[part] == column)
            return true;
    return format->time_kind != FPS_TIME_NONE && binding->time == column;
}

/* Words and names of keys come first, in case there are too many columns. */
void fps_series_keys_choose(fps_series_rows *rows, const struct fps_series_sample *sample,
                            const struct fps_series_binding *binding)
{
    g_autofree bool *is_done = g_new0(bool, sample->width + 1);
    FPS_EACH (column, sample->input->columns.ignore) /* a test may lack some of them */
        fps_series_mark_asked(sample, &(fps_column_list){column, 1}, "ignore", is_done, NULL);
    for (size_t i = 0; i < 2 * sample->width && rows->keys.count < FPS_MAX_SERIES_KEYS; i++) {
        size_t column = i % sample->width;
        const char *name = fps_series_name_at(sample, column);
        if (is_done[column] || is_bound_time(rows->format, binding, column) ||
            (rows->doubts.time_may_restart && fps_name_is_of_calendar(name)))
            continue;
        struct fps_series_profile profile = fps_series_profile_of(sample, column);
        bool has_words = profile.filled > 0 && !fps_series_profile_is_numeric(&profile);
        is_done[column] = i >= sample->width || has_words || is_named_key(name);
        if (is_done[column])
            *fps_list_add(rows->keys) = (struct fps_series_key){
                fps_series_column_at(sample, column), column, has_words,
                2 * profile.periods > profile.filled || fps_name_is_of_calendar(name)};
    }
}

/* What a set of key columns, with a bit for each, makes of the rows. */
struct split {
    size_t distinct;     /* values of the key */
    size_t repeats;      /* rows with the time and the key of an earlier one */
    size_t changes;      /* of the key, from one time to the next */
    bool is_stacked;     /* in the input, the rows of each key are together */
    double label_travel; /* the sum of the label's changes within each series */
};

struct group {
    uint64_t key;
    const struct fps_series_row *last;
    double count, min_position, max_position;
};

static uint64_t key_of(const fps_series_rows *rows, const struct fps_series_row *row, unsigned keys)
{
    uint64_t key = keys >> FILE_KEY & 1 ? row->file : 0;
    for (size_t k = 0; k < rows->keys.count && keys >> k != 0; k++)
        key = keys >> k & 1 ? fps_mix64(key + fps_series_row_keys(rows, row)[k]) : key;
    return key;
}

static void add_to_group(struct group *group, const struct fps_series_row *row, struct split *split)
{
    if (group->last != NULL) {
        split->repeats += *row->reading == *group->last->reading;
        split->label_travel += fmax(fabs(row->reading[1] - group->last->reading[1]), 0);
    }
    group->min_position = fmin(group->min_position, row->position);
    group->max_position = fmax(group->max_position, row->position);
    group->count++;
    group->last = row;
}

/* Stops early, with `distinct` over `max_distinct`, if there are more values than that. */
static struct split split_by(const fps_series_rows *rows, unsigned keys, size_t max_distinct)
{
    struct split split = {.is_stacked = true};
    g_autoptr(GHashTable) groups = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    g_autoptr(GPtrArray) list = g_ptr_array_new();
    struct group *group = NULL;
    for (size_t r = 0; r < rows->all->len && list->len <= max_distinct; r++) {
        const struct fps_series_row *row = fps_series_row_at(rows, r);
        uint64_t key = key_of(rows, row, keys);
        split.changes += group != NULL && key != group->key;
        if ((group == NULL || key != group->key) &&
            (group = g_hash_table_lookup(groups, &key)) == NULL) {
            group = g_memdup2(&(struct group){key, .min_position = INFINITY}, sizeof *group);
            g_hash_table_add(groups, group);
            g_ptr_array_add(list, group);
        }
        add_to_group(group, row, &split);
    }
    for (split.distinct = 0; split.distinct < list->len; split.distinct++) {
        group = list->pdata[split.distinct];
        split.is_stacked &= group->max_position - group->min_position < group->count;
    }
    return split;
}

/* The rows with the time of the one before, but another label. `widest` gets the most rows that one
 * time has. */
static size_t count_conflicts(const fps_series_rows *rows, size_t *widest)
{
    size_t width = 1, conflicts = 0;
    for (size_t r = 1; r < rows->all->len; r++) {
        const double *reading = fps_series_row_at(rows, r)->reading,
                     *before = fps_series_row_at(rows, r - 1)->reading;
        width = *reading == *before ? width + 1 : 1;
        *widest = MAX(*widest, width);
        conflicts += width > 1 && islessgreater(reading[1], before[1]);
    }
    return conflicts;
}

/* The fewest keys that tell apart nearly all rows with the same time, while having not many more
 * values than one time has rows; or 0. */
static unsigned explain_repeats(const fps_series_rows *rows, struct split whole)
{
    size_t widest = 0, conflicts = count_conflicts(rows, &widest);
    if (conflicts < MIN_REPEATS || 50 * conflicts < rows->all->len)
        return 0;
    size_t max_distinct = MIN(3 * widest, rows->all->len / 2);
    unsigned keys = 0;
    size_t repeats = whole.repeats;
    for (size_t round = 0; round < MAX_JOINT_KEYS; round++) {
        unsigned best = keys;
        for (size_t k = 0; k <= rows->keys.count; k++) {
            unsigned trial = keys | 1U << (k < rows->keys.count ? k : FILE_KEY);
            struct split split = split_by(rows, trial, max_distinct);
            if (split.distinct <= max_distinct && split.repeats < repeats) {
                best = trial;
                repeats = split.repeats;
            }
        }
        keys = best;
        if (20 * repeats <= whole.repeats)
            return keys;
    }
    return 0;
}

/* Where times do not repeat, a column such as `weather` also splits the rows. So it takes more than
 * one sign: the name, how the rows are laid out, and labels that stay close within each key. */
static bool splits_without_repeats(const fps_series_rows *rows, size_t k, struct split whole)
{
    const struct fps_series_key *key = &rows->keys.at[k];
    size_t count = rows->all->len;
    bool is_named = is_named_key(key->column.name);
    size_t max_distinct =
        MIN(count / MIN_SERIES_ROWS, is_named || key->has_words ? count : MAX_UNNAMED_NUMBERS);
    if (key->has_periods || key->column.place == rows->format->values.at->place)
        return false;
    struct split split = split_by(rows, 1U << k, max_distinct);
    if (split.distinct < 2 || split.distinct > max_distinct)
        return false;
    /* One key may well follow another, if time goes on. */
    if (split.changes < 2 * split.distinct)
        return split.is_stacked && (is_named || (key->has_words && key->column.place == 0)) &&
               (rows->format->time_kind == FPS_TIME_NONE ||
                fps_notation_cycle(rows->format->notation) > 0);
    bool alternates = 10 * split.changes >= 9 * (count - 1);
    bool separates = 3 * split.label_travel < whole.label_travel;
    if (split.is_stacked)
        return is_named || key->has_words || separates;
    return is_named ? separates || (alternates && (key->has_words || split.distinct <= 10))
                    : key->has_words && alternates && separates;
}

bool fps_series_keys_check(const fps_series_rows *rows, GError **error)
{
    struct split whole = split_by(rows, 0, 1);
    unsigned keys = explain_repeats(rows, whole);
    for (size_t k = 0; keys == 0 && k < rows->keys.count; k++)
        keys = splits_without_repeats(rows, k, whole) ? 1U << k : 0;
    if (keys == 1U << FILE_KEY) /* exports of one series may overlap a little, with revisions */
        return 4 * count_conflicts(rows, &(size_t){0}) < rows->all->len ||
               fps_fail(error, FPS_INVALID,
                        "another file has other values for the same times, so they are several "
                        "series; give each a job of its own");
    g_autoptr(GString) names = g_string_new(NULL);
    for (size_t k = 0; k < rows->keys.count; k++) {
        g_autofree char *name = fps_series_column_name(&rows->keys.at[k].column);
        if (keys >> k & 1)
            g_string_append_printf(names, "%s%s", names->len > 0 ? " and " : "", name);
    }
    return keys == 0 ||
           fps_fail(error, FPS_INVALID,
                    "it holds %zu series, told apart by %s; split the file, and give each series a "
                    "job of its own (if it is one series, add %s to input.columns.ignore)",
                    split_by(rows, keys, SIZE_MAX).distinct, names->str, names->str);
}
