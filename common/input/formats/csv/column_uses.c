/* Assigns each column of a CSV file its use (id, label, number or category): from the settings, or
 * else from its name and cells. */
#include "common/input/formats/csv/head.h"

enum {
    MIN_DISTINCT_RECORDS = 50 /* records */
};

#define UNDECIDED FPS_USES

typedef struct assignment {
    const fps_csv_head *head;
    size_t width;
    enum fps_column_use *uses;
    bool *listed;        /* as a feature */
    GHashTable *by_name; /* from 1, by folded name */
} assignment;

static void clear_assignment(assignment *a)
{
    g_free(a->uses);
    g_free(a->listed);
    g_hash_table_unref(a->by_name);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(assignment, clear_assignment)

static size_t find(const assignment *a, const char *name)
{
    g_autofree char *folded = g_utf8_casefold(name, -1);
    return GPOINTER_TO_SIZE(g_hash_table_lookup(a->by_name, folded)) - 1;
}

static bool resolve(const assignment *a, const struct fps_column *asked, const char *key,
                    size_t *column, GError **error)
{
    *column = asked->name != NULL ? find(a, asked->name) : asked->number - 1;
    if (*column < a->width)
        return true;
    if (asked->name == NULL)
        return fps_fail(error, FPS_CONFLICT, "there is no column %zu, only %zu (input.%s)",
                        *column + 1, a->width, key);
    return fps_fail(error, FPS_CONFLICT, "no column is named \"%s\"%s (input.%s)",
                    fps_text_excerpt(asked->name).text,
                    a->head->names == NULL ? ", since there is no header" : "", key);
}

static bool assign(assignment *a, const struct fps_column *asked, const char *key,
                   enum fps_column_use use, GError **error)
{
    size_t column = 0;
    if (!fps_column_is_set(asked))
        return true;
    if (!resolve(a, asked, key, &column, error))
        return false;
    enum fps_column_use had = a->uses[column];
    a->listed[column] |= use >= FPS_USE_NUMBER;
    if (use == UNDECIDED && had >= FPS_USE_NUMBER)
        return true;
    a->uses[column] = use;
    return had == UNDECIDED || had == use ||
           fps_fail(error, FPS_CONFLICT, "column %zu has another role already (input.%s)",
                    column + 1, key);
}

static bool assign_all(assignment *a, fps_column_list list, const char *key,
                       enum fps_column_use use, GError **error)
{
    FPS_EACH (asked, list)
        if (!assign(a, asked, key, use, error))
            return false;
    return true;
}

static bool assign_declared(assignment *a, GError **error)
{
    const char *key = NULL;
    json_t *values = NULL;
    json_object_foreach (a->head->input->categories, key, values) {
        struct fps_column asked = {(char *)key, 0};
        if (find(a, key) == FPS_NO_COLUMN &&
            g_ascii_string_to_unsigned(key, 10, 1, FPS_MAX_COLUMNS, &asked.number, NULL))
            asked.name = NULL;
        if (!assign(a, &asked, "categories", FPS_USE_CATEGORY, error))
            return false;
    }
    return true;
}

static bool apply_settings(assignment *a, GError **error)
{
    const struct fps_columns *asked = &a->head->input->columns;
    return assign(a, &asked->label, "columns.label", FPS_USE_LABEL, error) &&
           assign(a, &asked->id, "columns.id", FPS_USE_ID, error) &&
           assign_all(a, asked->ignore, "columns.ignore", FPS_USE_NONE, error) &&
           assign_all(a, asked->categorical, "columns.categorical", FPS_USE_CATEGORY, error) &&
           assign_declared(a, error) &&
           assign_all(a, asked->features, "columns.features", UNDECIDED, error);
}

static bool is_free(const assignment *a, size_t column)
{
    return column < a->width && a->uses[column] == UNDECIDED && !a->listed[column];
}

/* pandas and R number the rows in a column with no name, which gets one when it is read back. */
static bool is_row_number(const fps_csv_head *head, size_t column)
{
    const char *name = head->names[column];
    return (column == 0 && *name == '\0') || strcmp(name, "...1") == 0 ||
           g_ascii_strncasecmp(name, "unnamed: 0", strlen("unnamed: 0")) == 0;
}

/* As in order_id, OrderId and orderID, but not in PAID. */
static bool is_named_like_id(const char *name)
{
    size_t size = strlen(name);
    if (size < 3 || g_ascii_strcasecmp(name + size - 2, "id") != 0)
        return g_ascii_strcasecmp(name, "index") == 0;
    return strchr("_ .-", name[size - 3]) != NULL ||
           (name[size - 2] == 'I' && (name[size - 1] == 'd' || !g_ascii_isupper(name[size - 3])));
}

static bool is_id(const fps_csv_head *head, size_t column)
{
    if (g_ascii_strcasecmp(head->names[column], "id") == 0 || is_row_number(head, column))
        return true;
    if ((column > 0 && !is_row_number(head, column - 1)) || !is_named_like_id(head->names[column]))
        return false;
    struct fps_csv_column_stats stats = fps_csv_column_stats_of(head, head->first, column);
    return stats.integers == stats.numbers && fps_csv_is_distinct(head, head->first, column);
}

size_t fps_csv_find_id(const fps_csv_head *head)
{
    for (size_t column = head->layout.width; head->names != NULL && column-- > 0;)
        if (is_id(head, column) &&
            fps_column_set_find(head->known, head->names[column]) == FPS_NO_COLUMN)
            return column;
    return FPS_NO_COLUMN;
}

/* Given both pandas' index and a column of ids, the ids name the records. */
static void guess_ids(assignment *a)
{
    bool found = fps_column_is_set(&a->head->input->columns.id);
    for (size_t column = a->width; a->head->names != NULL && column-- > 0;) {
        if (is_free(a, column) && is_id(a->head, column)) {
            a->uses[column] = found ? FPS_USE_NONE : FPS_USE_ID;
            found = true;
        }
    }
}

static size_t guess_label(const assignment *a)
{
    size_t last = a->width - 1, first = 0;
    while (last < a->width && a->uses[last] <= FPS_USE_ID)
        last--;
    while (first < a->width && a->uses[first] <= FPS_USE_ID)
        first++;
    char **names = a->head->names;
    if (names == NULL || last >= a->width || fps_csv_is_label_name(fps_text_field(names[last])))
        return last;
    size_t named[] = {find(a, "label"), find(a, "target"),
                      fps_csv_is_label_name(fps_text_field(names[first])) ? first : FPS_NO_COLUMN,
                      find(a, "class")};
    for (size_t i = 0; i < G_N_ELEMENTS(named); i++)
        if (is_free(a, named[i]))
            return named[i];
    return last;
}

static bool guess_feature(assignment *a, size_t column, GError **error)
{
    const fps_csv_head *head = a->head;
    struct fps_csv_column_stats stats = fps_csv_column_stats_of(head, head->first, column);
    /* Amounts such as $3 count as numbers, so that the first is refused rather than silently
     * becoming a category. */
    size_t numbers = stats.numbers + stats.amounts;
    a->uses[column] = numbers > 0 ? FPS_USE_NUMBER : FPS_USE_BLANK;
    if (stats.words - stats.amounts <= numbers)
        return true;
    a->uses[column] = FPS_USE_CATEGORY;
    g_autofree char *name = fps_csv_column_name(head, column);
    if (head->is_private)
        return fps_fail(error, FPS_CONFLICT,
                        "the column \"%s\" holds words, which a site shares only if the job asks; "
                        "name it in input.columns.categorical or input.columns.ignore",
                        fps_text_excerpt(name).text);
    return stats.words < MIN_DISTINCT_RECORDS || !fps_csv_is_distinct(head, head->first, column) ||
           fps_fail(
               error, FPS_CONFLICT,
               "the column \"%s\" has a different word in each record; name it in input.columns "
               "as id, ignore or categorical",
               fps_text_excerpt(name).text);
}

static bool guess_rest(assignment *a, GError **error)
{
    const struct fps_columns *asked = &a->head->input->columns;
    guess_ids(a);
    if (!fps_column_is_set(&asked->label)) {
        size_t label = guess_label(a);
        bool is_named = is_free(a, label) && a->head->names != NULL &&
                        fps_csv_is_label_name(fps_text_field(a->head->names[label])) &&
                        strlen(a->head->names[label]) > 1;
        if (!a->head->is_unlabelled && !is_free(a, label))
            return fps_fail(error, FPS_CONFLICT,
                            "the last column is not free to be the label; set input.columns.label");
        if (is_named || !a->head->is_unlabelled)
            a->uses[label] = FPS_USE_LABEL;
    }
    for (size_t column = 0; column < a->width; column++) {
        if (is_free(a, column) && asked->features.count > 0)
            a->uses[column] = FPS_USE_NONE;
        if (a->uses[column] == UNDECIDED && !guess_feature(a, column, error))
            return false;
    }
    return true;
}

bool fps_csv_assign_uses(const fps_csv_head *head, fps_column_set *column_set, GError **error)
{
    size_t width = head->layout.width;
    if (width < 2 && !head->is_unlabelled)
        return fps_fail(error, FPS_CONFLICT,
                        "there is one column, but a table needs a feature and a label; set "
                        "input.separator or input.format");
    g_auto(assignment) a = {head, width, g_new(enum fps_column_use, width), g_new0(bool, width),
                            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    for (size_t column = width; column-- > 0;) {
        a.uses[column] = UNDECIDED;
        if (head->names != NULL && *head->names[column] != '\0')
            g_hash_table_insert(a.by_name, g_utf8_casefold(head->names[column], -1),
                                GSIZE_TO_POINTER(column + 1));
    }
    column_set->has_header = head->names != NULL;
    bool ok = apply_settings(&a, error) && guess_rest(&a, error);
    for (size_t column = 0; ok && column < width; column++) {
        g_autofree char *name = fps_csv_column_name(head, column);
        ok = fps_column_set_add(column_set, name, a.uses[column], error);
    }
    return ok;
}
