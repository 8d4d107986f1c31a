#include "common/input/ids/id_warnings.h"

#include "common/input/text/field.h"

/* Any text is a valid id, so a footer or a typo among numbers would otherwise go unnoticed. */
static void note_non_integer_ids(const fps_ids *ids, const char *kind, struct fps_plan *plan)
{
    uint32_t count = fps_ids_count(ids), non_integers = 0;
    struct fps_field example = {0};
    for (uint32_t number = 0; number < count && non_integers <= count / 4; number++) {
        struct fps_field id;
        id.text = fps_ids_text(ids, number, &id.size);
        if (!fps_field_is_integer(id) && non_integers++ == 0)
            example = id;
    }
    if (non_integers > 0 && non_integers <= count / 4)
        fps_plan_add_note(plan, "all %s are whole numbers but %u, such as \"%s\"", kind,
                          non_integers, fps_field_excerpt(example).text);
}

/* A data frame writes a column of whole numbers as 1.0 once it has held an empty cell. */
static void note_float_duplicates(fps_ids *ids, const char *noun, struct fps_plan *plan)
{
    for (uint32_t number = 0; number < fps_ids_count(ids); number++) {
        struct fps_field id;
        id.text = fps_ids_text(ids, number, &id.size);
        if (id.size < 3 || memcmp(id.text + id.size - 2, ".0", 2) != 0)
            continue;
        struct fps_field whole = {id.text, id.size - 2};
        if (fps_field_is_integer(whole) && fps_ids_find(ids, whole.text, whole.size) != FPS_NO_ID) {
            fps_plan_add_note(plan, "ids are text, so \"%s\" and \"%s\" are different %s",
                              fps_field_excerpt(whole).text, fps_field_excerpt(id).text, noun);
            return;
        }
    }
}

void fps_warn_of_suspicious_ids(fps_ids *ids, const char *kind, const char *noun,
                                struct fps_plan *plan)
{
    note_non_integer_ids(ids, kind, plan);
    note_float_duplicates(ids, noun, plan);
}
