/* Finds the files in which a copy differs from the snapshot. Every name from the server is checked
 * here, before it becomes part of a path. */
#include "common/base/text.h"
#include "ctl/commands/backup/pass.h"
#include "proto/net/address.h"

#include <stdlib.h>

void fps_difference_clear(struct fps_difference *difference)
{
    FPS_EACH (file, difference->wanted) {
        g_free(file->name);
        g_bytes_unref(file->content);
    }
    fps_list_clear(difference->wanted);
    g_hash_table_unref(difference->surplus);
    g_free(difference->path);
}

static bool refuse_name(const char *folder, const char *name, GError **error)
{
    g_autofree char *path = fps_backup_path(folder, name);
    return fps_fail(error, FPS_INVALID,
                    "the server lists \"%.200s\", which is no part of a state folder that this "
                    "flexps knows",
                    path);
}

static bool ask_for_files(const fps_pass *pass, const struct fps_backup_list *request,
                          struct fps_backup_files *files, GError **error)
{
    struct fps_encrypted reply = {0};
    if (!fps_pass_call(pass, FPS_BACKUP_LIST, request, &reply, error))
        return false;
    g_autoptr(GBytes) data = reply.data;
    return fps_decrypt(&reply, fps_client_token_key(pass->backup->client), &fps_backup_files_schema,
                       files, error);
}

/* `ours` is NULL if the copy lacks the folder. Takes the files that are wanted. */
static bool add_buckets(struct fps_difference *difference, const fps_folder_listing *ours,
                        struct fps_backup_files *theirs, GError **error)
{
    bool is_sent[FPS_BACKUP_BUCKETS] = {0};
    FPS_EACH (bucket, theirs->buckets)
        is_sent[*bucket] = true;
    for (size_t i = 0; ours != NULL && i < ours->files.count; i++)
        if (is_sent[(uint8_t)ours->files.at[i].hash])
            g_hash_table_insert(difference->surplus, g_strdup(ours->files.at[i].name),
                                &ours->files.at[i]);
    FPS_EACH (file, theirs->files) {
        if (fps_backup_kind_of(difference->path, file->name) == FPS_BACKUP_LEFT_OUT)
            return refuse_name(difference->path, file->name, error);
        const struct fps_backup_file *held = g_hash_table_lookup(difference->surplus, file->name);
        bool is_wanted = held == NULL || held->hash != fps_listing_hash_of(file);
        g_hash_table_remove(difference->surplus, file->name);
        if (is_wanted)
            *fps_list_add(difference->wanted) = (struct fps_backup_file){
                g_steal_pointer(&file->name), .content = g_steal_pointer(&file->content)};
    }
    return true;
}

static bool compare_folder(const fps_pass *pass, struct fps_difference *difference,
                           const fps_folder_listing *ours, GError **error)
{
    struct fps_backup_list request = {.path = difference->path};
    if (ours != NULL)
        memcpy(request.sums, ours->sums, sizeof request.sums);
    bool ok = true;
    while (ok && request.first < FPS_BACKUP_BUCKETS) {
        struct fps_backup_files theirs = {0};
        ok = ask_for_files(pass, &request, &theirs, error) &&
             add_buckets(difference, ours, &theirs, error);
        request.first = MAX(theirs.next, request.first + 1);
        fps_wire_clear(&fps_backup_files_schema, &theirs);
    }
    if (difference->wanted.count > 0)
        qsort(difference->wanted.at, difference->wanted.count, sizeof *difference->wanted.at,
              fps_text_compare);
    return ok;
}

bool fps_pass_compare(fps_pass *pass, GError **error)
{
    FPS_EACH (folder, pass->snapshot.folders) {
        if (!fps_backup_includes_folder(folder->path))
            return refuse_name("", folder->path, error);
        const fps_folder_listing *ours = g_hash_table_lookup(pass->backup->tree, folder->path);
        if (folder->sum == (ours != NULL ? ours->sum : 0))
            continue;
        struct fps_difference *difference = fps_list_add(pass->differences);
        difference->path = g_strdup(folder->path);
        difference->surplus = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        if (!compare_folder(pass, difference, ours, error))
            return false;
    }
    return true;
}
