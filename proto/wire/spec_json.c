/* A named table's spec as JSON, with its choices by name. */
#include "proto/wire/spec_json.h"

/* NULL for a field that is a number. */
static const char *const *choices_of(const struct fps_wire_field *field)
{
    switch (field->offset) {
    case offsetof(struct flexps_spec, type):
        return fps_value_type_names;
    case offsetof(struct flexps_spec, init):
        return fps_init_names;
    case offsetof(struct flexps_spec, optimizer):
        return fps_optimizer_names;
    case offsetof(struct flexps_spec, sync):
        return fps_table_sync_names;
    default:
        return NULL;
    }
}

static json_t *dump_field(const struct fps_wire_field *field, const void *value)
{
    if (field->type == FPS_WIRE_REAL)
        return fps_json_real(*(const double *)value);
    return choices_of(field) != NULL ? json_string(choices_of(field)[*(const uint64_t *)value])
                                     : fps_json_count(*(const uint64_t *)value);
}

json_t *fps_spec_json(const struct flexps_spec *spec)
{
    json_t *object = json_object();
    for (const struct fps_wire_field *field = flexps_spec_schema.fields; field->name != NULL;
         field++)
        json_object_set_new(object, field->name,
                            dump_field(field, (const char *)spec + field->offset));
    return object;
}

static bool parse_field(const struct fps_wire_field *field, const json_t *json, void *value)
{
    if (field->type == FPS_WIRE_REAL) {
        *(double *)value = json_number_value(json);
        return json_is_number(json);
    }
    const char *const *choices = choices_of(field);
    uint64_t *count = value;
    *count = choices == NULL ? (uint64_t)json_integer_value(json) : 0;
    while (choices != NULL && choices[*count] != NULL &&
           g_strcmp0(choices[*count], json_string_value(json)) != 0)
        ++*count;
    return choices != NULL ? choices[*count] != NULL : json_is_integer(json);
}

bool fps_spec_from_json(const json_t *object, struct flexps_spec *spec, GError **error)
{
    *spec = (struct flexps_spec){0};
    size_t count = 0;
    for (const struct fps_wire_field *field = flexps_spec_schema.fields; field->name != NULL;
         field++, count++)
        if (!parse_field(field, json_object_get(object, field->name), (char *)spec + field->offset))
            return fps_fail(error, FPS_INVALID, "%s: is missing or wrong", field->name);
    return (json_object_size(object) == count ||
            fps_fail(error, FPS_INVALID, "has an unknown key")) &&
           fps_spec_apply_defaults(spec, error);
}
