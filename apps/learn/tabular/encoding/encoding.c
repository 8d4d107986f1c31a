#include "apps/learn/tabular/encoding/encoding.h"

#include "apps/learn/tabular/schema/schema_private.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum {
    MAX_EXPONENT = 240 /* of a float times input.scale */
};

static int by_feature(const void *left, const void *right)
{
    const struct fps_feature_code *a = left, *b = right;
    return (a->feature > b->feature) - (a->feature < b->feature);
}

struct fps_feature_code fps_encoding_code(const struct fps_input_encoding *encoding,
                                          uint32_t feature)
{
    const struct fps_feature_code none = {.feature = feature}, *code = NULL;
    if (encoding->codes.count > 0)
        code = bsearch(&none, encoding->codes.at, encoding->codes.count, sizeof none, by_feature);
    return code != NULL ? *code : none;
}

const struct fps_input_encoding *fps_tabular_encoding(const fps_tabular_schema *schema)
{
    return &schema->encoding;
}

float fps_schema_factor(const fps_tabular_schema *schema, uint32_t feature)
{
    return fps_schema_is_indicator(schema, feature)
               ? 1
               : (float)ldexp(schema->scale,
                              -fps_encoding_code(&schema->encoding, feature).exponent);
}

bool fps_schema_fills_gaps(const fps_tabular_schema *schema, uint32_t feature)
{
    return fps_json_number_at(schema->json, "version") > 1 ||
           (feature + 1 < schema->features &&
            fps_tabular_feature_is_missing_flag(schema, feature + 1));
}

uint32_t fps_schema_find_numbers(const fps_tabular_schema *schema, const char *name)
{
    g_autoptr(GString) key = g_string_new(fps_schema_has_columns(schema) ? "" : name);
    if (fps_schema_has_columns(schema))
        fps_column_feature_key(
            (struct fps_column_feature){fps_column_set_find(&schema->column_set, name), NULL}, key);
    return fps_schema_find_key(schema, (struct fps_field){key->str, key->len});
}

static void set_unless_zero(json_t *object, const char *key, double value)
{
    json_object_del(object, key);
    if (value != 0)
        json_object_set_new(object, key, json_real(value));
}

static json_t *code_json(const struct fps_input_encoding *encoding,
                         const struct fps_feature_code *code)
{
    json_t *json = json_pack("{sf}", "mean", code->mean);
    set_unless_zero(json, "offset", code->offset);
    if (code->exponent != 0)
        json_object_set_new(json, "exponent", json_integer(code->exponent));
    if (code->feature == encoding->pivot)
        json_object_set_new(json, "pivot", json_true());
    return json;
}

void fps_schema_set_encoding(fps_tabular_schema *schema, struct fps_input_encoding encoding)
{
    g_autoptr(json_t) numbers = json_object();
    g_autoptr(GString) name = g_string_new(NULL);
    FPS_EACH (code, encoding.codes) {
        fps_tabular_feature_name(schema, code->feature, g_string_truncate(name, 0));
        json_object_set_new(numbers, name->str, code_json(&encoding, code));
    }
    json_object_del(schema->json, "numbers");
    if (encoding.codes.count > 0)
        json_object_set(schema->json, "numbers", numbers);
    set_unless_zero(schema->json, "label_offset", encoding.label_offset);
    fps_list_clear(schema->encoding.codes);
    schema->encoding = encoding;
}

static bool read_code(fps_tabular_schema *schema, const char *name, const json_t *json)
{
    double exponent = fps_json_number_at(json, "exponent");
    struct fps_feature_code code = {
        fps_schema_find_numbers(schema, name), (int)CLAMP(exponent, -MAX_EXPONENT, MAX_EXPONENT),
        fps_json_number_at(json, "mean"), fps_json_number_at(json, "offset")};
    bool is_pivot = json_is_true(json_object_get(json, "pivot"));
    if (is_pivot && (fps_encoding_has_pivot(&schema->encoding) || fabs(code.mean) < FLT_MIN ||
                     code.offset != 0))
        return false;
    if (is_pivot)
        schema->encoding.pivot = code.feature;
    *fps_list_add(schema->encoding.codes) = code;
    return code.feature != FPS_NO_FEATURE && code.exponent == exponent &&
           MAX(fabs(code.mean), fabs(code.offset)) <= FLT_MAX;
}

bool fps_schema_read_encoding(fps_tabular_schema *schema, GError **error)
{
    struct fps_input_encoding *encoding = &schema->encoding;
    json_t *numbers = json_object_get(schema->json, "numbers"), *code = NULL;
    const char *name = NULL;
    *encoding = (struct fps_input_encoding){
        .label_offset = fps_json_number_at(schema->json, "label_offset"), .pivot = FPS_NO_FEATURE};
    bool ok = (numbers == NULL || json_is_object(numbers)) &&
              fabs(encoding->label_offset) <= (fps_tabular_class_count(schema) > 0 ? 0 : FLT_MAX);
    json_object_foreach (numbers, name, code)
        ok = ok && read_code(schema, name, code);
    if (encoding->codes.count > 1)
        qsort(encoding->codes.at, encoding->codes.count, sizeof *encoding->codes.at, by_feature);
    for (size_t i = 1; i < encoding->codes.count; i++)
        ok &= encoding->codes.at[i].feature != encoding->codes.at[i - 1].feature;
    return ok || fps_fail(error, FPS_INVALID, "the schema's \"numbers\" is damaged");
}

void fps_tabular_drop_pivot(fps_tabular_schema *schema)
{
    FPS_EACH (code, schema->encoding.codes)
        if (code->feature == schema->encoding.pivot)
            code->offset = code->mean;
    schema->encoding.pivot = FPS_NO_FEATURE;
}

struct fps_input_encoding fps_encoding_inherit(const fps_tabular_schema *schema,
                                               const fps_tabular_schema *earlier)
{
    struct fps_input_encoding encoding = {.label_offset = schema->encoding.label_offset,
                                          .pivot = FPS_NO_FEATURE};
    g_autofree uint32_t *theirs = fps_tabular_match_features(schema, earlier);
    for (uint32_t feature = 0; feature < schema->features; feature++) {
        struct fps_feature_code code = fps_encoding_code(&earlier->encoding, theirs[feature]);
        code.feature = feature;
        if (theirs[feature] == FPS_NO_FEATURE || !fps_schema_fills_gaps(earlier, theirs[feature]))
            code.mean = fps_encoding_code(&schema->encoding, feature).mean;
        if (code.mean != 0 || code.offset != 0 || code.exponent != 0)
            *fps_list_add(encoding.codes) = code;
    }
    return encoding;
}
