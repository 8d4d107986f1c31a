#include "tests/bench/support/changed_files.h"

#include <sys/stat.h>

GHashTable *changed_files_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static char *version_of(const struct stat *file)
{
    return g_strdup_printf("%ju %jd %jd.%09ld", (uintmax_t)file->st_ino, (intmax_t)file->st_size,
                           (intmax_t)file->st_mtim.tv_sec, file->st_mtim.tv_nsec);
}

double changed_files_bytes(GHashTable *seen, const char *folder)
{
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    double bytes = 0;
    for (const char *name; entries != NULL && (name = g_dir_read_name(entries)) != NULL;) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        struct stat file;
        if (lstat(path, &file) != 0)
            continue; /* the program has just removed it */
        if (S_ISDIR(file.st_mode))
            bytes += changed_files_bytes(seen, path);
        else if (g_hash_table_add(seen, version_of(&file)))
            bytes += (double)file.st_size;
    }
    return bytes;
}
