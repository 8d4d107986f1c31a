/* Keeps each certificate folder that the process uses loaded, and loads it again when its files
 * change. Contents are compared, since a copy can keep a file's size and time. */
#include "common/base/log.h"
#include "proto/tls/tls_private.h"

#include <sodium.h>
#include <string.h>

struct fingerprint {
    uint8_t bytes[crypto_generichash_BYTES];
};

struct loaded_folder {
    fps_tls *tls;                   /* from the last files that were usable, or NULL */
    struct fingerprint fingerprint; /* of those files */
    char *logged_problem;           /* with the files that have replaced them */
};

static GMutex lock;

static struct loaded_folder *find_folder(const char *folder, enum fps_tls_side side)
{
    static GHashTable *folders; /* by side and absolute path */
    if (folders == NULL)
        folders = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree char *path = g_canonicalize_filename(folder, NULL);
    g_autofree char *key = g_strdup_printf("%d%s", side, path);
    struct loaded_folder *loaded = g_hash_table_lookup(folders, key);
    if (loaded == NULL)
        g_hash_table_insert(folders, g_steal_pointer(&key),
                            loaded = g_new0(struct loaded_folder, 1));
    return loaded;
}

static struct fingerprint fingerprint_of(const fps_tls_files *files)
{
    const struct fps_tls_file *all[] = {&files->authorities, &files->certificate, &files->key};
    struct fingerprint fingerprint;
    crypto_generichash_state state;
    crypto_generichash_init(&state, NULL, 0, sizeof fingerprint.bytes);
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++) /* each with its terminating NUL */
        crypto_generichash_update(&state, (const uint8_t *)all[i]->text, all[i]->size_bytes + 1);
    crypto_generichash_final(&state, fingerprint.bytes, sizeof fingerprint.bytes);
    return fingerprint;
}

static bool has_expired(const fps_tls *tls)
{
    return fps_tls_expiry_unix(tls) <= g_get_real_time() / G_USEC_PER_SEC;
}

static bool refresh(struct loaded_folder *loaded, const char *folder, enum fps_tls_side side,
                    GError **error)
{
    g_auto(fps_tls_files) files = {0};
    if (!fps_tls_files_read(folder, &files, error))
        return false;
    struct fingerprint fingerprint = fingerprint_of(&files);
    if (loaded->tls == NULL || has_expired(loaded->tls) ||
        memcmp(&fingerprint, &loaded->fingerprint, sizeof fingerprint) != 0) {
        fps_tls *tls = fps_tls_new(folder, &files, side, error);
        if (tls == NULL)
            return false;
        g_clear_pointer(&loaded->tls, fps_tls_unref);
        loaded->tls = tls;
        loaded->fingerprint = fingerprint;
    }
    g_clear_pointer(&loaded->logged_problem, g_free);
    return true;
}

fps_tls *fps_tls_load(const char *folder, enum fps_tls_side side, GError **error)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    struct loaded_folder *loaded = find_folder(folder, side);
    return refresh(loaded, folder, side, error) ? g_atomic_rc_box_acquire(loaded->tls) : NULL;
}

bool fps_tls_check(const char *folder, enum fps_tls_side side, GError **error)
{
    g_autoptr(fps_tls) tls = fps_tls_load(folder, side, error);
    return tls != NULL;
}

static void log_once(struct loaded_folder *loaded, const GError *problem)
{
    if (fps_error_status(problem) == FPS_CANCELLED ||
        g_strcmp0(loaded->logged_problem, problem->message) == 0)
        return;
    fps_log("%s%s", problem->message,
            has_expired(loaded->tls) ? "" : "; the previous certificate stays in use");
    g_free(loaded->logged_problem);
    loaded->logged_problem = g_strdup(problem->message);
}

/* A listener keeps even an expired certificate, from which its callers learn what is wrong. */
fps_tls *fps_tls_latest(const char *folder, enum fps_tls_side side, GError **error)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    struct loaded_folder *loaded = find_folder(folder, side);
    g_autoptr(GError) problem = NULL;
    if (!refresh(loaded, folder, side, &problem)) {
        if (loaded->tls == NULL || (side == FPS_TLS_DIALS && has_expired(loaded->tls))) {
            g_propagate_error(error, g_steal_pointer(&problem));
            return NULL;
        }
        log_once(loaded, problem);
    }
    return g_atomic_rc_box_acquire(loaded->tls);
}
