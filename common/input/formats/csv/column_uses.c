#include "common/input/formats/csv/column_uses.h"

#include "common/input/formats/csv/column_types.h"

#include <inttypes.h>

enum {
    MIN_SORTED_KEYS = 4,     /* fewer are often in order by chance */
    MIN_DISTINCT_WORDS = 50, /* to refuse a column whose words all differ */
};

#define UNDECIDED FPS_USES

typedef struct assignment {
    const fps_head *head;
    bool needs_label;
    size_t width;
    enum fps_column_use *uses;
    bool *listed;        /* as a feature */
    GHashTable *by_name; /* from 1, by folded name */
    fps_unique_columns *unique;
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

static bool assign(assignment *a, const struct fps_column *asked, const char *key,
                   enum fps_column_use use, GError **error)
{
    size_t column = asked->name != NULL ? find(a, asked->name) : FPS_NO_COLUMN;
    if (!fps_column_is_set(asked))
        return true;
    if (column == FPS_NO_COLUMN && !fps_head_find_column(a->head, asked, key, &column, error))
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

static bool is_id_by_name(const fps_head *head, size_t column)
{
    return g_ascii_strcasecmp(head->names[column], "id") == 0 ||
           fps_name_is_row_number(head->names[column], column);
}

static bool is_id(const fps_head *head, size_t column)
{
    return is_id_by_name(head, column) ||
           (fps_name_is_like_id(head->names[column]) && head->profiles[column].fractions == 0 &&
            fps_head_is_distinct(head, column));
}

size_t fps_csv_find_id(const fps_head *head, const fps_column_set *known)
{
    size_t found = FPS_NO_COLUMN;
    for (size_t column = 0; head->names != NULL && column < head->width; column++)
        if ((found == FPS_NO_COLUMN || fps_name_is_row_number(head->names[found], found) ||
             g_ascii_strcasecmp(head->names[column], "id") == 0) &&
            fps_column_set_find(known, head->names[column]) == FPS_NO_COLUMN && is_id(head, column))
            found = column;
    return found;
}

static size_t count_undecided(const assignment *a)
{
    size_t count = 0;
    for (size_t column = 0; column < a->width; column++)
        count += a->uses[column] == UNDECIDED;
    return count;
}

/* Given both pandas' index and a column of ids, the ids name the records. */
static void guess_ids(assignment *a)
{
    const fps_head *head = a->head;
    size_t naming = fps_column_is_set(&head->input->columns.id)
                        ? FPS_NO_COLUMN
                        : fps_csv_find_id(head, &(fps_column_set){0});
    for (size_t column = 0; head->names != NULL && column < a->width; column++) {
        if (!is_free(a, column) || !is_id(head, column))
            continue;
        a->uses[column] = column == naming ? FPS_USE_ID : FPS_USE_NONE;
        if (!is_id_by_name(head, column) && head->input->columns.features.count == 0)
            fps_unique_columns_add(a->unique, head, column, false);
    }
}

/* In a file that is sorted by its labels, a row counter would give them away. */
static void drop_counters(assignment *a)
{
    size_t features = 0;
    for (size_t column = 0; column < a->width; column++)
        features += a->uses[column] >= FPS_USE_NUMBER;
    for (size_t column = 0; features > 1 && column < a->width; column++) {
        if (is_free(a, column) && fps_record_sample_is_counter(&a->head->sample, column)) {
            a->uses[column] = FPS_USE_NONE;
            fps_unique_columns_add(a->unique, a->head, column, false);
            features--;
        }
    }
}

/* What a separator at the end of each line becomes, once pandas has read and saved the file. */
static bool is_margin(const fps_head *head, size_t column)
{
    return head->names != NULL && g_str_has_prefix(head->names[column], "Unnamed: ") &&
           fps_column_profile_filled(&head->profiles[column]) == 0;
}

static size_t guess_label(const assignment *a)
{
    size_t last = a->width - 1, first = 0;
    while (last < a->width && (a->uses[last] <= FPS_USE_ID || is_margin(a->head, last)))
        last--;
    while (first < a->width && a->uses[first] <= FPS_USE_ID)
        first++;
    char **names = a->head->names;
    if (names == NULL || last >= a->width || fps_name_is_label(fps_text_field(names[last])))
        return last;
    size_t named[] = {find(a, "label"), find(a, "target"),
                      fps_name_is_label(fps_text_field(names[first])) ? first : FPS_NO_COLUMN,
                      find(a, "class")};
    for (size_t i = 0; i < G_N_ELEMENTS(named); i++)
        if (is_free(a, named[i]))
            return named[i];
    return last;
}

/* Sentences and dates are no label, even in the last column. Only one other column can replace
 * them without doubt. */
static bool check_label(const assignment *a, size_t *label, GError **error)
{
    if (!is_free(a, *label))
        return fps_fail(error, FPS_CONFLICT,
                        "the last column is not free to be the label; set input.columns.label");
    enum fps_column_type type = fps_head_type(a->head, *label);
    if ((type != FPS_COLUMN_TEXT && type != FPS_COLUMN_DATE) || a->head->input->classes != NULL ||
        (a->head->names != NULL && fps_name_is_label(fps_text_field(a->head->names[*label]))))
        return true;
    for (size_t column = 0; count_undecided(a) == 2 && column < *label; column++) {
        if (is_free(a, column)) {
            *label = column;
            return true;
        }
    }
    return fps_fail(error, FPS_CONFLICT,
                    "the last column holds %s, so it is not taken as the label; set "
                    "input.columns.label",
                    type == FPS_COLUMN_TEXT ? "sentences" : "dates");
}

/* Many programs sort the keys of JSON, and then the last is no likelier to be the label. */
static bool has_sorted_keys(const fps_head *head)
{
    for (size_t column = 1; head->keys != NULL && column < head->width; column++)
        if (strcmp(head->names[column - 1], head->names[column]) > 0)
            return false;
    return head->keys != NULL && head->width >= MIN_SORTED_KEYS;
}

/* A label that is only guessed from its position may be the wrong column. */
static bool check_position(const fps_head *head, size_t label, GError **error)
{
    if (fps_json_keys_array(head->keys, label) != NULL)
        return fps_fail(
            error, FPS_CONFLICT,
            "\"%s\" is a list, so it is not taken as the label; write each label as one "
            "value, or set input.columns.label",
            fps_text_excerpt(fps_json_keys_array(head->keys, label)).text);
    if (head->names != NULL && fps_name_is_label(fps_text_field(head->names[label])))
        return true;
    if (has_sorted_keys(head))
        return fps_fail(error, FPS_CONFLICT,
                        "the keys are in alphabetical order, which does not show the label; set "
                        "input.columns.label");
    FPS_EACH (record, head->sample.records) {
        if (record->written == head->width && fps_record_field(record, label).size == 0 &&
            g_strcmp0(head->input->on_error, "skip") != 0) {
            g_autofree char *name = fps_head_column_name(head, label);
            return fps_fail(error, FPS_CONFLICT,
                            "the column \"%s\" is taken as the label, but is empty on line %" PRIu64
                            "; set input.columns.label, or input.on_error to \"skip\"",
                            fps_text_excerpt(name).text, record->line);
        }
    }
    return true;
}

static bool guess_roles(assignment *a, GError **error)
{
    const struct fps_columns *asked = &a->head->input->columns;
    guess_ids(a);
    if (!fps_column_is_set(&asked->label)) {
        size_t label = guess_label(a);
        bool is_named = is_free(a, label) && a->head->names != NULL &&
                        fps_name_is_label(fps_text_field(a->head->names[label])) &&
                        strlen(a->head->names[label]) > 1;
        if (a->needs_label &&
            (!check_label(a, &label, error) || !check_position(a->head, label, error)))
            return false;
        if (is_named || a->needs_label)
            a->uses[label] = FPS_USE_LABEL;
    }
    for (size_t column = 0; asked->features.count > 0 && column < a->width; column++)
        if (is_free(a, column))
            a->uses[column] = FPS_USE_NONE;
    drop_counters(a);
    return true;
}

static bool add_column(const assignment *a, size_t column, fps_column_set *column_set,
                       GError **error)
{
    const fps_head *head = a->head;
    g_autofree char *name = fps_head_column_name(head, column);
    if (a->uses[column] != UNDECIDED)
        return fps_column_set_add(column_set, name, a->uses[column], error);
    if (!head->is_private && fps_head_type(head, column) == FPS_COLUMN_WORD &&
        fps_column_profile_filled(&head->profiles[column]) >= MIN_DISTINCT_WORDS &&
        fps_head_is_distinct(head, column)) {
        fps_unique_columns_add(a->unique, head, column, true);
        return fps_column_set_add(column_set, name, FPS_USE_NONE, error);
    }
    return fps_column_set_add(column_set, name, FPS_USE_BLANK, error) &&
           fps_csv_guess_type(&column_set->columns.at[column], head, column, error);
}

bool fps_csv_assign_uses(const fps_head *head, bool needs_label, fps_column_set *column_set,
                         fps_unique_columns *unique, GError **error)
{
    size_t width = head->width;
    if (width < 2 && needs_label)
        return fps_fail(error, FPS_CONFLICT,
                        "there is one column, but a table needs a feature and a label; set "
                        "input.separator or input.format");
    g_auto(assignment) a = {head,
                            needs_label,
                            width,
                            g_new(enum fps_column_use, width),
                            g_new0(bool, width),
                            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                            unique};
    for (size_t column = width; column-- > 0;) {
        a.uses[column] = UNDECIDED;
        if (head->names != NULL && *head->names[column] != '\0')
            g_hash_table_insert(a.by_name, g_utf8_casefold(head->names[column], -1),
                                GSIZE_TO_POINTER(column + 1));
    }
    column_set->has_header = head->names != NULL;
    bool ok = apply_settings(&a, error) && guess_roles(&a, error);
    for (size_t column = 0; ok && column < width; column++)
        ok = add_column(&a, column, column_set, error);
    return ok;
}
