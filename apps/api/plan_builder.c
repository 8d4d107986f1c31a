#include "apps/api/plan_builder.h"
#include "common/os/daemon.h"

#include <string.h>

fps_plan_builder *fps_plan_builder_new(struct fps_blobs blobs)
{
    fps_plan_builder *draft = g_new0(fps_plan_builder, 1);
    draft->blobs = blobs;
    draft->attachments =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    return draft;
}

static bool keep(void *self, GBytes *blob, struct fps_digest *digest, G_GNUC_UNUSED GError **error)
{
    fps_plan_builder *draft = self;
    *digest = fps_digest_of_bytes(blob);
    struct fps_digest_text name = fps_digest_text(digest);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&draft->lock);
    if (!g_hash_table_contains(draft->kept, name.hex))
        g_hash_table_insert(draft->kept, g_strdup(name.hex), g_bytes_ref(blob));
    return true;
}

static GBytes *find_kept(void *self, const struct fps_digest *digest, GError **error)
{
    fps_plan_builder *draft = self;
    struct fps_digest_text name = fps_digest_text(digest);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&draft->lock);
    GBytes *blob = g_hash_table_lookup(draft->kept, name.hex);
    if (blob == NULL)
        fps_set_error(error, FPS_NOT_FOUND, "blob %s is missing", name.hex);
    return blob != NULL ? g_bytes_ref(blob) : NULL;
}

fps_plan_builder *fps_plan_builder_new_in_memory(void)
{
    fps_plan_builder *draft = fps_plan_builder_new((struct fps_blobs){keep, .get = find_kept});
    draft->blobs.self = draft;
    draft->kept =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    return draft;
}

void fps_plan_builder_free(fps_plan_builder *draft)
{
    fps_plan_clear(&draft->plan);
    g_bytes_unref(draft->first_unit);
    json_decref(draft->choices);
    g_hash_table_unref(draft->attachments);
    g_clear_pointer(&draft->kept, g_hash_table_unref);
    g_free(draft);
}

void fps_plan_builder_reserve_units(fps_plan_builder *draft, size_t count)
{
    fps_list_reset(draft->plan.units, count);
}

void fps_plan_builder_reserve_sites(fps_plan_builder *draft, size_t count)
{
    fps_plan_builder_reserve_units(draft, FPS_MAX_SITES + count);
    for (size_t u = 0; u < FPS_MAX_SITES; u++)
        draft->plan.units.at[u] = (struct fps_unit){.at_site = true, .moments = {1, 1, 1, 1}};
}

bool fps_plan_builder_set_unit(fps_plan_builder *draft, size_t index, uint64_t group,
                               const double moments[FPS_MOMENTS], GBytes *input, GError **error)
{
    g_assert(index < draft->plan.units.count);
    struct fps_unit *unit = &draft->plan.units.at[index];
    unit->size_bytes = g_bytes_get_size(input);
    unit->group = group;
    if (index == 0)
        draft->first_unit = g_bytes_ref(input);
    memcpy(unit->moments, moments, sizeof unit->moments);
    return draft->blobs.put(draft->blobs.self, input, &unit->digest, error);
}

bool fps_plan_builder_add_artifact(fps_plan_builder *draft, const char *name, GBytes *blob,
                                   GError **error)
{
    struct fps_artifact *attachment = fps_list_add(draft->plan.attachments);
    attachment->name = g_strdup(name);
    g_hash_table_insert(draft->attachments, g_strdup(name), g_bytes_ref(blob));
    return draft->blobs.put(draft->blobs.self, blob, &attachment->digest, error);
}

void fps_plan_builder_remove_artifact(fps_plan_builder *draft, const char *name)
{
    size_t kept = 0;
    g_hash_table_remove(draft->attachments, name);
    FPS_EACH (attachment, draft->plan.attachments) {
        if (strcmp(attachment->name, name) == 0)
            g_free(attachment->name);
        else
            draft->plan.attachments.at[kept++] = *attachment;
    }
    draft->plan.attachments.count = kept;
}

GBytes *fps_plan_builder_artifact(fps_plan_builder *draft, const char *name, GError **error)
{
    GBytes *blob = g_hash_table_lookup(draft->attachments, name);
    if (blob != NULL)
        return blob;
    FPS_EACH (attachment, draft->plan.attachments) {
        if (strcmp(attachment->name, name) != 0)
            continue;
        blob = draft->blobs.get(draft->blobs.self, &attachment->digest, error);
        if (blob != NULL)
            g_hash_table_insert(draft->attachments, g_strdup(name), blob);
        return blob;
    }
    fps_set_error(error, FPS_FAILED, "the job's plan has no attachment \"%s\"", name);
    return NULL;
}

bool fps_plan_builder_add_table(fps_plan_builder *draft, const char *name, struct fps_table shape,
                                GError **error)
{
    shape.name = g_strdup(name);
    *fps_list_add(draft->plan.tables) = shape;
    return fps_plan_check(&draft->plan, error) &&
           fps_plan_check_memory(&draft->plan, &draft->room, error);
}

bool fps_plan_builder_fill_table(fps_plan_builder *draft, size_t table, GBytes *cells,
                                 GError **error)
{
    struct fps_table *shape = &draft->plan.tables.at[table];
    g_assert(shape->type != FPS_COUNTS && fps_table_accepts(shape, cells));
    return draft->blobs.put(draft->blobs.self, cells, &shape->initial, error);
}

GBytes *fps_plan_builder_unit(fps_plan_builder *draft, size_t index, GError **error)
{
    if (index == 0 && draft->first_unit != NULL)
        return g_bytes_ref(draft->first_unit);
    return draft->blobs.get(draft->blobs.self, &draft->plan.units.at[index].digest, error);
}

bool fps_plan_builder_get_ref(const fps_plan_builder *draft, const struct fps_digest *key,
                              struct fps_digest *digest)
{
    bool found =
        draft->advisor.follow != NULL && draft->advisor.follow(draft->advisor.self, key, digest);
    if (!found)
        *digest = (struct fps_digest){0};
    return found;
}

struct fps_cluster_capacity fps_plan_builder_cluster_capacity(const fps_plan_builder *draft,
                                                              struct fps_calibration own)
{
    struct fps_cluster_capacity force = {0};
    if (draft->advisor.muster != NULL)
        draft->advisor.muster(draft->advisor.self, &force);
    if (force.workers == 0) {
        fps_cluster_capacity_add(&force, 1, fps_machine_memory_bytes(), own);
        force.is_stand_in = true;
    }
    return force;
}

void fps_plan_builder_choose(fps_plan_builder *draft, const char *key, json_t *value, bool by_speed)
{
    if (draft->choices == NULL)
        draft->choices = json_object();
    json_object_set_new(draft->choices, key, value);
    draft->plan.by_speed |= by_speed;
}
