/* Keeps each certificate folder that the process uses loaded, and loads it again when its files
 * change. Contents are compared, since a copy can keep a file's size and time. */
#include "common/base/clock.h"
#include "common/base/digest.h"
#include "common/base/log.h"
#include "proto/tls/tls_private.h"

enum {
    RETRY_SECONDS = 60 /* for unusable files that have not changed: they may not be valid yet */
};

struct failure {
    GError *error; /* or NULL */
    struct fps_digest fingerprint;
    int64_t retry_us;
};

struct loaded_side {
    fps_tls *tls;                  /* from the last files that were usable, or NULL */
    struct fps_digest fingerprint; /* of those files */
    char *problem;                 /* with the files that are there now, once it is logged */
    struct failure failure;        /* of the last files that were unusable */
};

struct loaded_folder {
    struct loaded_side sides[2];
    struct fps_tls_reminder reminder;
};

static GMutex lock; /* never held while a file is read */
static _Atomic bool muted;

static struct loaded_folder *find_folder(const char *folder)
{
    static GHashTable *folders; /* by absolute path */
    if (folders == NULL)
        folders = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree char *path = g_canonicalize_filename(folder, NULL);
    struct loaded_folder *loaded = g_hash_table_lookup(folders, path);
    if (loaded == NULL)
        g_hash_table_insert(folders, g_steal_pointer(&path),
                            loaded = g_new0(struct loaded_folder, 1));
    return loaded;
}

static struct fps_digest fingerprint_of(const fps_tls_files *files)
{
    const struct fps_tls_file *all[] = {&files->authorities, &files->certificate, &files->key};
    struct fps_hasher hasher;
    fps_hasher_start(&hasher);
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++) /* each with its terminating NUL */
        fps_hasher_add(&hasher, all[i]->text, all[i]->size_bytes + 1);
    if (files->revoked.text != NULL)
        fps_hasher_add(&hasher, files->revoked.text, files->revoked.size_bytes + 1);
    return fps_hasher_finish(&hasher);
}

static bool is_valid(const fps_tls *tls)
{
    return tls != NULL && tls->expiry.at_unix > fps_now_unix();
}

static bool has_failed(const struct failure *failure, const struct fps_digest *fingerprint)
{
    return failure->error != NULL && fps_digest_equal(&failure->fingerprint, fingerprint) &&
           g_get_monotonic_time() < failure->retry_us;
}

static bool refresh(struct loaded_side *loaded, const char *folder, const fps_tls_files *files,
                    enum fps_tls_side side, GError **error)
{
    struct fps_digest fingerprint = fingerprint_of(files);
    if (is_valid(loaded->tls) && fps_digest_equal(&fingerprint, &loaded->fingerprint))
        return true;
    struct failure *failure = &loaded->failure;
    fps_tls *tls = NULL;
    if (!has_failed(failure, &fingerprint)) {
        g_clear_error(&failure->error);
        failure->fingerprint = fingerprint;
        failure->retry_us = g_get_monotonic_time() + RETRY_SECONDS * FPS_US_PER_SECOND;
        tls = fps_tls_new(folder, files, side, &failure->error);
    }
    if (tls == NULL) {
        g_propagate_error(error, g_error_copy(failure->error));
        return false;
    }
    g_clear_pointer(&loaded->tls, fps_tls_unref);
    loaded->tls = tls;
    loaded->fingerprint = fingerprint;
    return true;
}

fps_tls *fps_tls_load(const char *folder, enum fps_tls_side side, GError **error)
{
    g_auto(fps_tls_files) files = {0};
    if (!fps_tls_files_read(folder, &files, error))
        return NULL;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    struct loaded_side *loaded = &find_folder(folder)->sides[side];
    return refresh(loaded, folder, &files, side, error) ? g_atomic_rc_box_acquire(loaded->tls)
                                                        : NULL;
}

bool fps_tls_check(const char *folder, enum fps_tls_side side, GError **error)
{
    g_autoptr(fps_tls) tls = fps_tls_load(folder, side, error);
    return tls != NULL;
}

/* A shard server or a replica uses one folder for both sides. */
static void log_problem_once(struct loaded_folder *loaded, enum fps_tls_side side,
                             const GError *problem)
{
    struct loaded_side *own = &loaded->sides[side];
    const char *message = problem != NULL ? problem->message : NULL;
    if (message != NULL && g_strcmp0(message, own->problem) != 0 &&
        g_strcmp0(message, loaded->sides[!side].problem) != 0 &&
        fps_error_status(problem) != FPS_CANCELLED)
        fps_log("%s%s", message,
                is_valid(own->tls) ? "; the previous certificate stays in use" : "");
    g_free(own->problem);
    own->problem = g_strdup(message);
}

static void warn_if_due(struct loaded_folder *loaded, const char *folder, const fps_tls *tls)
{
    if (muted || !fps_tls_reminder_is_due(&loaded->reminder, tls->expiry, fps_now_unix()))
        return;
    g_autofree char *text = fps_tls_expiry_text(tls->expiry, fps_now_unix());
    fps_log("the certificate in %s %s; %s", folder, text, fps_tls_expiry_advice(tls->expiry));
}

/* A listener keeps even an expired certificate, from which its callers learn what is wrong. */
fps_tls *fps_tls_latest(const char *folder, enum fps_tls_side side, GError **error)
{
    g_autoptr(GError) problem = NULL;
    g_autofree char *path = g_canonicalize_filename(folder, NULL);
    fps_tls_check(path, side, &problem);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    struct loaded_folder *loaded = find_folder(path);
    fps_tls *tls = loaded->sides[side].tls;
    if (tls != NULL) {
        log_problem_once(loaded, side, problem);
        warn_if_due(loaded, path, tls);
    }
    if (problem == NULL || is_valid(tls) || (tls != NULL && side == FPS_TLS_LISTENS))
        return g_atomic_rc_box_acquire(tls);
    g_propagate_error(error, g_steal_pointer(&problem));
    return NULL;
}

fps_tls *fps_tls_for_listener(const char *folder)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    fps_tls *tls = find_folder(folder)->sides[FPS_TLS_LISTENS].tls;
    return tls != NULL ? g_atomic_rc_box_acquire(tls) : NULL;
}

void fps_tls_mute_warnings(void)
{
    muted = true;
}

json_t *fps_tls_listener_json(const char *folder)
{
    g_autoptr(fps_tls) tls = folder != NULL ? fps_tls_for_listener(folder) : NULL;
    return tls != NULL ? fps_tls_expiry_json(tls->expiry, fps_now_unix()) : json_null();
}
