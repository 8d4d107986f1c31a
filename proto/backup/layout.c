#include "proto/backup/layout.h"

#include "common/store/atomic_file.h"
#include "common/store/damage.h"

#include <string.h>

enum {
    DIGEST_DIGITS = 2 * FPS_DIGEST_BYTES,
    ROUND_DIGITS = 12,
    TEMP_SUFFIX_LETTERS = 6,
    MAX_DEPTH = 4,
};

static bool is_one_of(const char *name, const char *const *names)
{
    return g_strv_contains(names, name);
}

static bool is_digest(const char *name)
{
    return strspn(name, "0123456789abcdef") == DIGEST_DIGITS && name[DIGEST_DIGITS] == '\0';
}

static bool is_checkpoint(const char *name)
{
    return strspn(name, "0123456789") == ROUND_DIGITS && name[ROUND_DIGITS] == '-' &&
           is_digest(name + ROUND_DIGITS + 1);
}

/* Hidden names include "..", and the folders of tables that are being dropped. */
static bool is_safe(const char *name)
{
    return *name != '\0' && *name != '.' && strchr(name, '/') == NULL &&
           g_utf8_validate(name, -1, NULL);
}

/* GLib writes a file as NAME.XXXXXX first. */
static bool is_temporary(const char *name)
{
    const char *dot = strrchr(name, '.');
    return g_str_has_prefix(name, FPS_ATOMIC_FILE_PREFIX) ||
           (dot != NULL && strlen(dot + 1) == TEMP_SUFFIX_LETTERS &&
            strspn(dot + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789") == TEMP_SUFFIX_LETTERS);
}

/* The catalog is copied by pages, and the files beside it describe only the original. */
static bool is_left_out_at_top(const char *name)
{
    return is_one_of(name,
                     (const char *[]){"lock", "presence", "ballast", FPS_BACKUP_STATE, NULL}) ||
           g_str_has_prefix(name, "catalog.") || fps_backup_includes_folder(name);
}

enum fps_backup_kind fps_backup_kind_of(const char *folder, const char *name)
{
    if (is_digest(name) && g_str_has_suffix(folder, "/blobs"))
        return FPS_BACKUP_BLOB;
    if (is_checkpoint(name) && *folder != '\0')
        return FPS_BACKUP_CHECKPOINT;
    bool is_left_out =
        !is_safe(name) || is_temporary(name) || g_str_has_suffix(name, FPS_DAMAGED_SUFFIX) ||
        g_str_has_suffix(name, ".lock") || (*folder == '\0' && is_left_out_at_top(name)) ||
        strcmp(folder, FPS_BACKUP_BLOBS) == 0 ||
        (strcmp(folder, FPS_BACKUP_REFS) == 0 && !is_digest(name));
    return is_left_out ? FPS_BACKUP_LEFT_OUT : FPS_BACKUP_SMALL;
}

struct fps_digest fps_backup_digest_in(const char *name)
{
    struct fps_digest digest = {0};
    sodium_hex2bin(digest.bytes, sizeof digest.bytes, name + strlen(name) - DIGEST_DIGITS,
                   DIGEST_DIGITS, NULL, NULL, NULL);
    return digest;
}

/* A table may have any name. */
bool fps_backup_includes_folder(const char *path)
{
    g_auto(GStrv) parts = g_strsplit(path, "/", MAX_DEPTH);
    if (*parts != NULL &&
        !is_one_of(*parts, (const char *[]){"store", "checkpoints", "tables", NULL}))
        return false;
    for (size_t i = 0; parts[i] != NULL; i++) {
        bool is_table = i == 1 && strcmp(*parts, "tables") == 0;
        if (!is_safe(parts[i]) ||
            (!is_table &&
             (is_one_of(parts[i], (const char *[]){"damaged", "partial", FPS_BACKUP_KEPT, NULL}) ||
              g_str_has_suffix(parts[i], FPS_DAMAGED_SUFFIX))))
            return false;
    }
    return true;
}

bool fps_backup_is_immutable(const char *path)
{
    const char *slash = strrchr(path, '/');
    if (slash == NULL)
        return false;
    g_autofree char *folder = g_strndup(path, (size_t)(slash - path));
    return fps_backup_includes_folder(folder) &&
           fps_backup_kind_of(folder, slash + 1) >= FPS_BACKUP_BLOB;
}
