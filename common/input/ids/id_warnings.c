#include "common/input/ids/id_warnings.h"

/* Any text is a valid id, so a footer or a typo among numbers would otherwise go unnoticed. */
void fps_warn_of_suspicious_ids(const fps_ids *ids, const char *kind, struct fps_plan *plan)
{
    uint32_t count = fps_ids_count(ids), non_integers = 0;
    struct fps_field example = {0};
    for (uint32_t number = 0; number < count && non_integers <= count / 4; number++) {
        struct fps_field id = fps_ids_field(ids, number);
        if (!fps_field_is_integer(id) && non_integers++ == 0)
            example = id;
    }
    if (non_integers > 0 && non_integers <= count / 4)
        fps_plan_add_decision(plan, "all %s are whole numbers but %u, such as \"%s\"", kind,
                              non_integers, fps_field_excerpt(example).text);
}
