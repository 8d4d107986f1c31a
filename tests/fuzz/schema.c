/* Fuzzes the schema of labelled records, which comes from sites and from model folders. An input is
 * the JSON of one schema, or of two with FUZZ_DIVIDER between, which are then merged as the schemas
 * of sites are. */
#include "apps/learn/tabular/sites/merge_schema.h"
#include "common/input/source/source.h"
#include "tests/fuzz/fuzz.h"

enum {
    MAX_FEATURES = 1000 /* a few bytes can stand for millions */
};

static void check_names(const fps_tabular_schema *schema)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GBytes) json = fps_schema_bytes(schema);
    g_autoptr(fps_tabular_schema) reread = fps_tabular_schema_parse(json, NULL);
    g_assert(reread != NULL);
    g_autofree uint32_t *numbers = fps_tabular_match_features(schema, reread);
    for (uint64_t feature = 0; feature < schema->features; feature++) {
        GString *name = g_string_new(NULL);
        fps_tabular_feature_name(schema, feature, name);
        g_assert(g_hash_table_add(names, g_string_free(name, FALSE)));
        g_assert(numbers[feature] == feature);
    }
}

static fps_tabular_schema *parse(GBytes *json)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(fps_tabular_schema) schema = fps_tabular_schema_parse(json, &error);
    fuzz_check_result(schema != NULL, error);
    if (schema == NULL || schema->features > MAX_FEATURES)
        return NULL;
    check_names(schema);
    return g_steal_pointer(&schema);
}

static void merge(fps_tabular_schema *leader, fps_tabular_schema *other)
{
    g_free(fps_tabular_match_features(other, leader));
    g_autofree char *mismatch = fps_schema_mismatch(other, leader);
    if (mismatch != NULL)
        return;
    g_autoptr(GError) error = NULL;
    g_autoptr(fps_tabular_schema) shared = fps_schemas_merge(
        leader, (fps_tabular_schema *[]){leader, other}, 2, &(fps_job){0}, &error);
    fuzz_check_result(shared != NULL, error);
    g_assert(shared == NULL || shared->features >= leader->features);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    g_autoptr(GBytes) rest = g_bytes_new_static(data, size_bytes);
    g_autoptr(GBytes) first = fuzz_take(&rest, FUZZ_DIVIDER);
    g_autoptr(fps_tabular_schema) leader = parse(first);
    g_autoptr(fps_tabular_schema) other = rest != NULL ? parse(rest) : NULL;
    if (leader != NULL && other != NULL)
        merge(leader, other);
    return 0;
}
