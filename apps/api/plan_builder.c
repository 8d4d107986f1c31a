#include "apps/api/plan_builder.h"
#include "common/os/daemon.h"

#include <string.h>

fps_plan_builder *fps_plan_builder_new(struct fps_blobs blobs)
{
    fps_plan_builder *builder = g_new0(fps_plan_builder, 1);
    builder->blobs = blobs;
    builder->artifacts =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    return builder;
}

static bool put_in_memory(void *self, GBytes *blob, struct fps_digest *digest,
                          G_GNUC_UNUSED GError **error)
{
    fps_plan_builder *builder = self;
    *digest = fps_digest_of_bytes(blob);
    struct fps_digest_text name = fps_digest_text(digest);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&builder->lock);
    if (!g_hash_table_contains(builder->blobs_in_memory, name.hex))
        g_hash_table_insert(builder->blobs_in_memory, g_strdup(name.hex), g_bytes_ref(blob));
    return true;
}

static GBytes *get_from_memory(void *self, const struct fps_digest *digest, GError **error)
{
    fps_plan_builder *builder = self;
    struct fps_digest_text name = fps_digest_text(digest);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&builder->lock);
    GBytes *blob = g_hash_table_lookup(builder->blobs_in_memory, name.hex);
    if (blob == NULL)
        fps_set_error(error, FPS_NOT_FOUND, "blob %s is missing", name.hex);
    return blob != NULL ? g_bytes_ref(blob) : NULL;
}

fps_plan_builder *fps_plan_builder_new_in_memory(void)
{
    fps_plan_builder *builder =
        fps_plan_builder_new((struct fps_blobs){put_in_memory, .get = get_from_memory});
    builder->blobs.self = builder;
    builder->blobs_in_memory =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    return builder;
}

void fps_plan_builder_free(fps_plan_builder *builder)
{
    fps_plan_clear(&builder->plan);
    g_bytes_unref(builder->first_unit);
    json_decref(builder->choices);
    g_hash_table_unref(builder->artifacts);
    g_clear_pointer(&builder->blobs_in_memory, g_hash_table_unref);
    g_free(builder);
}

void fps_plan_builder_reserve_units(fps_plan_builder *builder, size_t count)
{
    fps_list_reset(builder->plan.units, count);
}

void fps_plan_builder_reserve_sites(fps_plan_builder *builder, size_t count)
{
    fps_plan_builder_reserve_units(builder, FPS_MAX_SITES + count);
    for (size_t u = 0; u < FPS_MAX_SITES; u++)
        builder->plan.units.at[u] = (struct fps_unit){.at_site = true, .moments = {1, 1, 1, 1}};
}

bool fps_plan_builder_set_unit(fps_plan_builder *builder, size_t index, uint64_t group,
                               const double moments[FPS_MOMENTS], GBytes *input, GError **error)
{
    g_assert(index < builder->plan.units.count);
    struct fps_unit *unit = &builder->plan.units.at[index];
    unit->size_bytes = g_bytes_get_size(input);
    unit->group = group;
    if (index == 0)
        builder->first_unit = g_bytes_ref(input);
    memcpy(unit->moments, moments, sizeof unit->moments);
    return builder->blobs.put(builder->blobs.self, input, &unit->digest, error);
}

bool fps_plan_builder_add_artifact(fps_plan_builder *builder, const char *name, GBytes *blob,
                                   GError **error)
{
    struct fps_artifact *artifact = fps_list_add(builder->plan.artifacts);
    artifact->name = g_strdup(name);
    g_hash_table_insert(builder->artifacts, g_strdup(name), g_bytes_ref(blob));
    return builder->blobs.put(builder->blobs.self, blob, &artifact->digest, error);
}

void fps_plan_builder_remove_artifact(fps_plan_builder *builder, const char *name)
{
    size_t kept = 0;
    g_hash_table_remove(builder->artifacts, name);
    FPS_EACH (artifact, builder->plan.artifacts) {
        if (strcmp(artifact->name, name) == 0)
            g_free(artifact->name);
        else
            builder->plan.artifacts.at[kept++] = *artifact;
    }
    builder->plan.artifacts.count = kept;
}

GBytes *fps_plan_builder_artifact(fps_plan_builder *builder, const char *name, GError **error)
{
    GBytes *blob = g_hash_table_lookup(builder->artifacts, name);
    if (blob != NULL)
        return blob;
    FPS_EACH (artifact, builder->plan.artifacts) {
        if (strcmp(artifact->name, name) != 0)
            continue;
        blob = builder->blobs.get(builder->blobs.self, &artifact->digest, error);
        if (blob != NULL)
            g_hash_table_insert(builder->artifacts, g_strdup(name), blob);
        return blob;
    }
    fps_set_error(error, FPS_FAILED, "the job's plan has no artifact \"%s\"", name);
    return NULL;
}

bool fps_plan_builder_add_table(fps_plan_builder *builder, const char *name, struct fps_table shape,
                                GError **error)
{
    shape.name = g_strdup(name);
    *fps_list_add(builder->plan.tables) = shape;
    return fps_plan_check(&builder->plan, error) &&
           fps_plan_check_memory(&builder->plan, &builder->mem_budget, error);
}

bool fps_plan_builder_fill_table(fps_plan_builder *builder, size_t table, GBytes *cells,
                                 GError **error)
{
    struct fps_table *shape = &builder->plan.tables.at[table];
    g_assert(shape->type != FPS_COUNTS && fps_table_accepts(shape, cells));
    return builder->blobs.put(builder->blobs.self, cells, &shape->initial, error);
}

GBytes *fps_plan_builder_unit(fps_plan_builder *builder, size_t index, GError **error)
{
    if (index == 0 && builder->first_unit != NULL)
        return g_bytes_ref(builder->first_unit);
    return builder->blobs.get(builder->blobs.self, &builder->plan.units.at[index].digest, error);
}

bool fps_plan_builder_get_ref(const fps_plan_builder *builder, const struct fps_digest *key,
                              struct fps_digest *digest)
{
    bool found = builder->cluster_info.get_ref != NULL &&
                 builder->cluster_info.get_ref(builder->cluster_info.self, key, digest);
    if (!found)
        *digest = (struct fps_digest){0};
    return found;
}

struct fps_cluster_capacity fps_plan_builder_cluster_capacity(const fps_plan_builder *builder,
                                                              struct fps_calibration local)
{
    struct fps_cluster_capacity cluster = {0};
    if (builder->cluster_info.add_workers != NULL)
        builder->cluster_info.add_workers(builder->cluster_info.self, &cluster);
    if (cluster.workers == 0) {
        fps_cluster_capacity_add(&cluster, 1, fps_machine_memory_bytes(), local);
        cluster.is_local_estimate = true;
    }
    return cluster;
}

void fps_plan_builder_choose(fps_plan_builder *builder, const char *key, json_t *value,
                             bool by_speed)
{
    if (builder->choices == NULL)
        builder->choices = json_object();
    json_object_set_new(builder->choices, key, value);
    builder->plan.by_speed |= by_speed;
}
