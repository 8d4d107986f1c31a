#include "server/backup/identity.h"

#include "common/store/atomic_file.h"
#include "proto/backup/layout.h"
#include "server/users/user_registry.h"

#include <errno.h>
#include <stdio.h>

#define ID_FILE "cluster.id"
#define RESTORED_FILE "restored.json" /* the record of the backup that the folder began as */

static const char *const paths[] = {ID_FILE, "term", "store/format"};

struct fps_cluster_identity {
    const char *state_dir;
    fps_user_registry *users;
    double restored;
    struct fps_token id;                            /* made like a token, but no secret */
    struct fps_digest digests[G_N_ELEMENTS(paths)]; /* unset for a file that is absent */
};

static struct fps_digest digest_of(const fps_cluster_identity *identity, size_t index)
{
    g_autofree char *path = g_build_filename(identity->state_dir, paths[index], NULL);
    g_autofree char *data = NULL;
    gsize size_bytes = 0;
    return g_file_get_contents(path, &data, &size_bytes, NULL) ? fps_digest_of(data, size_bytes)
                                                               : (struct fps_digest){0};
}

static bool ensure_id(fps_cluster_identity *identity, GError **error)
{
    g_autofree char *path = g_build_filename(identity->state_dir, ID_FILE, NULL);
    struct fps_token id;
    if (!fps_token_ensure(path, &id, error))
        return fps_error_recode(error, FPS_FAILED);
    identity->id = id;
    identity->digests[0] = digest_of(identity, 0);
    return true;
}

fps_cluster_identity *fps_cluster_identity_new(const char *state_dir, fps_user_registry *users)
{
    fps_cluster_identity *identity = g_new0(fps_cluster_identity, 1);
    g_autoptr(GError) ignored = NULL;
    identity->state_dir = state_dir;
    identity->users = users;
    ensure_id(identity, &ignored);
    g_autofree char *restored = g_build_filename(state_dir, RESTORED_FILE, NULL);
    g_autoptr(json_t) record = json_load_file(restored, 0, NULL);
    identity->restored = fps_json_number_at(record, "time");
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
        identity->digests[i] = digest_of(identity, i);
    return identity;
}

void fps_cluster_identity_free(fps_cluster_identity *identity)
{
    g_free(identity);
}

static void add_damage(struct fps_backup_snapshot *snapshot, const char *path)
{
    *fps_list_add(snapshot->damaged) = (struct fps_backup_damage){
        g_strdup(path), g_strdup("it has changed since the coordinator started; restore it, or "
                                 "restart the coordinator if you changed it")};
}

bool fps_cluster_identity_check(fps_cluster_identity *identity,
                                struct fps_backup_snapshot *snapshot, GError **error)
{
    if (!fps_digest_is_set(&identity->id.key) && !ensure_id(identity, error))
        return false;
    snapshot->cluster = identity->id.key;
    snapshot->restored = identity->restored;
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++) {
        struct fps_digest now = digest_of(identity, i);
        if (!fps_digest_equal(&now, &identity->digests[i]))
            add_damage(snapshot, paths[i]);
    }
    g_auto(GStrv) names = fps_user_registry_damaged_files(identity->users);
    for (char **name = names; *name != NULL; name++)
        add_damage(snapshot, *name);
    return true;
}

bool fps_backup_is_folder(const char *state_dir)
{
    g_autofree char *state = g_build_filename(state_dir, FPS_BACKUP_STATE, NULL);
    return g_file_test(state, G_FILE_TEST_IS_DIR);
}

bool fps_backup_adopt_folder(const char *state_dir, GError **error)
{
    g_autofree char *state = g_build_filename(state_dir, FPS_BACKUP_STATE, NULL);
    g_autofree char *unfinished = g_build_filename(state_dir, FPS_BACKUP_UNFINISHED, NULL);
    if (!fps_backup_is_folder(state_dir))
        return true;
    if (g_file_test(unfinished, G_FILE_TEST_EXISTS))
        return fps_fail(error, FPS_INVALID,
                        "%s is a first backup that never ended; run flexpsctl backup on it again",
                        state_dir);
    g_autofree char *record = g_build_filename(state_dir, FPS_BACKUP_RECORD, NULL);
    g_autofree char *restored = g_build_filename(state_dir, RESTORED_FILE, NULL);
    if (rename(record, restored) != 0 && errno != ENOENT)
        return fps_fail_errno(error, FPS_FAILED, "cannot write %s", restored);
    fps_remove_tree(state);
    return fps_sync_parent_dir(state, error);
}
