/* Recognizes a header by its names. */
#include "common/input/detect/steps.h"

static bool is_asked(const struct fps_columns *asked, const char *name)
{
    const struct fps_column single[] = {asked->source, asked->target, asked->weight, asked->user,
                                        asked->item,   asked->rating, asked->id,     asked->text,
                                        asked->time,   asked->label};
    const fps_column_list lists[] = {{(struct fps_column *)single, G_N_ELEMENTS(single)},
                                     asked->features,
                                     asked->categorical,
                                     asked->ignore};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        FPS_EACH (column, lists[i])
            if (column->name != NULL &&
                (g_ascii_strcasecmp(column->name, name) == 0 ||
                 (!g_str_is_ascii(name) &&
                  fps_names_find((char *[]){column->name, NULL}, name) == 0)))
                return true;
    return false;
}

/* Names that are numbers, as pandas' are, count only if all are known. */
bool fps_header_has_expected_names(const fps_head *head, const struct fps_record *record)
{
    GHashTable *names = head->known != NULL ? head->known->names : NULL;
    size_t words = 0, numbers = 0;
    for (size_t column = 0; column < record->count; column++) {
        struct fps_field field = record->fields[column];
        bool is_number = fps_field_is_number(field);
        if (field.size == 0 || field.size > FPS_MAX_ID_BYTES || (is_number && names == NULL))
            continue;
        g_autofree char *name = g_strndup(field.text, field.size);
        if (!is_number && is_asked(&head->input->columns, name))
            return true;
        g_autofree char *folded = names != NULL ? g_utf8_casefold(name, -1) : NULL;
        *(is_number ? &numbers : &words) += names != NULL && g_hash_table_contains(names, folded);
    }
    size_t wanted = names != NULL ? MIN(record->count, g_hash_table_size(names)) : 0;
    return (words > 0 && 2 * words >= wanted + fps_format_spec_has(head->spec, FPS_ROLE_ID)) ||
           (numbers > 1 && words + numbers == record->count &&
            !fps_field_equal(record->fields[0], record->fields[1]) &&
            record->count + 1 >= g_hash_table_size(names));
}

static bool has_numbers(const struct fps_record *record)
{
    for (size_t column = 0; column < record->count; column++)
        if (fps_field_is_number(record->fields[column]))
            return true;
    return false;
}

/* "Target" is also a shop, so among numbers it must stand where a label would, and not come again
 * unless the whole line does, as it does in files that were joined. */
static bool names_label(const fps_record_sample *sample, const struct fps_record *record,
                        size_t column)
{
    struct fps_field field = record->fields[column];
    if (field.size == 1 || !fps_name_is_label(field))
        return false;
    size_t size = strcspn(record->start, "\r\n") + 1;
    FPS_EACH (other, sample->records)
        if (other != record && fps_field_equal(field, fps_record_field(other, column)) &&
            strncmp(other->start, record->start, size) != 0)
            return false;
    return column == 0 || column + 1 == record->count || !has_numbers(record);
}

enum fps_name_match fps_header_match_roles(const fps_head *head, const struct fps_record *record)
{
    enum fps_name_match worst = FPS_NAMED;
    size_t count = 0;
    for (size_t i = 0; i < head->spec->role_count; i++) {
        const struct fps_column_role *role = &head->spec->roles[i];
        if (role->kind == FPS_ROLE_ID || role->kind == FPS_ROLE_TEXT) {
            enum fps_name_match match = fps_column_role_match_any(role, record);
            worst = MIN(worst, match);
            count++;
        }
    }
    return count > 0 ? worst : FPS_UNNAMED;
}

bool fps_header_has_names(const fps_head *head, const fps_record_sample *sample,
                          const struct fps_record *record)
{
    if (head->input->header == FPS_HEADER_ABSENT)
        return false;
    bool has_ids = fps_format_spec_has(head->spec, FPS_ROLE_ID);
    for (size_t column = 0; !has_ids && column < record->count; column++)
        if (names_label(sample, record, column))
            return true;
    if (head->spec->shares_ids &&
        fps_names_are_sides(record->fields[0], fps_record_field(record, 1)))
        return true;
    return fps_header_has_expected_names(head, record) ||
           fps_header_match_roles(head, record) >=
               (has_ids || record->count > 1 ? FPS_NAMED : FPS_HINTED);
}
