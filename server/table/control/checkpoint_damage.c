#include "server/table/control/checkpoint_damage.h"

#include "server/table/control/checkpoint_files.h"

#include <inttypes.h>

enum {
    MAX_NAMED_SHARDS = 8
};

/* FPS_NOT_FOUND if the file is too damaged for that. */
static bool read_intact_head(const char *folder, const char *name, fps_checkpoint_head *head,
                             GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    g_autoptr(GBytes) bytes = fps_checkpoint_map(path, error);
    bool is_intact = false;
    if (bytes == NULL)
        return false;
    if (fps_checkpoint_salvage_head(bytes, head))
        return true;
    if (!fps_checkpoint_verify(folder, name, &is_intact, NULL, error))
        return false;
    if (!is_intact)
        return fps_fail(error, FPS_NOT_FOUND, "%s is damaged", path);
    return fps_checkpoint_read_head(bytes, head, error) || fps_fail_within(error, "%s: ", path);
}

bool fps_checkpoint_store_peek(const char *folder, fps_checkpoint_head *head, GError **error)
{
    g_autoptr(GPtrArray) names = fps_checkpoint_names(folder);
    for (guint i = 0; i < names->len; i++) {
        if (read_intact_head(folder, names->pdata[i], head, error))
            return true;
        if (fps_error_status(*error) != FPS_NOT_FOUND)
            return false;
        g_clear_error(error);
    }
    if (names->len == 0)
        return fps_fail(error, FPS_NOT_FOUND, "%s has no checkpoint", folder);
    return fps_fail(error, FPS_FAILED,
                    "%s/%s is damaged, and no other file says what the table is; restore it from a "
                    "backup, or drop the table",
                    folder, (const char *)names->pdata[0]);
}

char *fps_checkpoint_store_find_gap(const char *folder)
{
    g_autoptr(GPtrArray) names = fps_checkpoint_names(folder);
    for (guint i = 0, parent = 1; i < names->len; i = parent++) {
        g_autoptr(GError) error = NULL;
        g_auto(fps_checkpoint_head) head = {0};
        if (!read_intact_head(folder, names->pdata[i], &head, &error) ||
            !fps_digest_is_set(&head.parent))
            return NULL;
        while (parent < names->len && !fps_checkpoint_is_named(names->pdata[parent], &head.parent))
            parent++;
        if (parent == names->len)
            return g_build_filename(folder, names->pdata[i], NULL);
    }
    return NULL;
}

static void name_shards(GString *text, const struct fps_sharding *sharding, const uint8_t *lost)
{
    uint64_t count = 0;
    for (uint64_t shard = 0; shard < sharding->shards; shard++) {
        uint64_t first = shard * sharding->shard_rows;
        if (!lost[shard] || ++count > MAX_NAMED_SHARDS)
            continue;
        g_string_append(text, count > 1 ? ", " : sharding->sparse ? "the keys of shard " : "rows ");
        if (sharding->sparse)
            g_string_append_printf(text, "%" PRIu64, shard);
        else
            g_string_append_printf(text, "%" PRIu64 " to %" PRIu64, first,
                                   first + fps_shard_rows(sharding, shard) - 1);
    }
    g_string_append_printf(text, "%s (%" PRIu64 " of %" PRIu64 " shards)",
                           count > MAX_NAMED_SHARDS ? " and more" : "", count, sharding->shards);
}

static GString *next_loss(GString *losses)
{
    return g_string_append(losses, losses->len > 0 ? "; " : "");
}

static bool salvage_file(const char *path, GBytes *bytes, fps_table_client *client, GString *losses,
                         GError **error)
{
    g_autofree uint8_t *lost = g_malloc0(client->shardings.shards);
    bool has_end = false;
    if (!fps_checkpoint_salvage(bytes, client, lost, &has_end, error))
        return false;
    if (!has_end) {
        g_string_append_printf(next_loss(losses), "an unknown part of %s", path);
    } else if (memchr(lost, 1, client->shardings.shards) != NULL) {
        name_shards(next_loss(losses), client->shardings.at, lost);
        g_string_append_printf(losses, " in %s", path);
    }
    return true;
}

struct examined {
    bool is_intact;
    struct fps_digest parent;
};

/* Counts the files from the newest back to an intact base, or else all. */
static bool examine(const char *folder, const GPtrArray *names, struct examined *files,
                    guint *count, GError **error)
{
    for (bool at_base = false; !at_base && *count < names->len; ++*count) {
        struct examined *file = &files[*count];
        g_autoptr(GError) ignored = NULL;
        g_auto(fps_checkpoint_head) head = {0};
        if (!fps_checkpoint_verify(folder, names->pdata[*count], &file->is_intact, NULL, error))
            return false;
        if (read_intact_head(folder, names->pdata[*count], &head, &ignored))
            file->parent = head.parent;
        at_base = file->is_intact && !fps_digest_is_set(&file->parent);
    }
    return true;
}

bool fps_checkpoint_store_salvage(const char *folder, fps_table_client *client, GString *losses,
                                  GError **error)
{
    g_autoptr(GPtrArray) names = fps_checkpoint_names(folder);
    g_autofree struct examined *files = g_new0(struct examined, names->len + 1);
    guint count = 0;
    client->round = names->len > 0 ? fps_checkpoint_round(names->pdata[0]) : 0;
    bool ok = examine(folder, names, files, &count, error) && fps_table_client_open(client, error);
    for (guint i = count; ok && i-- > 0;) {
        g_autofree char *path = g_build_filename(folder, names->pdata[i], NULL);
        if (fps_digest_is_set(&files[i].parent) &&
            (i + 1 == count || !fps_checkpoint_is_named(names->pdata[i + 1], &files[i].parent)))
            g_string_append_printf(next_loss(losses), "the missing file before %s", path);
        g_autoptr(GBytes) bytes = fps_checkpoint_map(path, error);
        ok = bytes != NULL &&
             (files[i].is_intact ? fps_checkpoint_load(bytes, client, error)
                                 : salvage_file(path, bytes, client, losses, error));
    }
    return ok;
}

void fps_checkpoint_store_set_aside(const char *folder)
{
    g_autoptr(GPtrArray) names = fps_checkpoint_names(folder);
    for (guint i = 0; i < names->len; i++) {
        bool is_intact = false;
        if (!fps_checkpoint_verify(folder, names->pdata[i], &is_intact, NULL, NULL) || !is_intact)
            fps_checkpoint_set_aside(folder, names->pdata[i]);
    }
}

GPtrArray *fps_checkpoint_store_paths(const char *folder)
{
    GPtrArray *names = fps_checkpoint_names(folder);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *name = names->pdata[i];
        names->pdata[i] = g_build_filename(folder, name, NULL);
    }
    return names;
}
