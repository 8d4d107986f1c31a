#include "tests/support/system/backups.h"

#include "common/store/atomic_file.h"
#include "tests/support/system/jobs.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

enum {
    TABLE_ROWS = 20000
};

struct cluster backup_restore(const char *folder)
{
    struct cluster cluster = cluster_new(NULL);
    folder_copy(folder, cluster.state_dir);
    cluster_start_server(&cluster);
    return cluster;
}

static int keep_value(void *last, G_GNUC_UNUSED int count, char **values,
                      G_GNUC_UNUSED char **names)
{
    *(const char **)last = test_format("%s", values[0]);
    return 0;
}

const char *backup_sql(const char *folder, const char *sql)
{
    sqlite3 *db = NULL;
    const char *last = "";
    ck_assert_int_eq(sqlite3_open(test_format("%s/catalog.db", folder), &db), SQLITE_OK);
    sqlite3_busy_timeout(db, (int)AWAIT_TIMEOUT_SECONDS * 1000);
    ck_assert_msg(sqlite3_exec(db, sql, keep_value, (void *)&last, NULL) == SQLITE_OK, "%s: %s",
                  sql, sqlite3_errmsg(db));
    sqlite3_close(db);
    return last;
}

const char *backup_first_blob(const char *folder)
{
    g_auto(GStrv) paths = folder_paths(test_format("%s/store/blobs", folder));
    ck_assert_ptr_nonnull(paths[0]);
    return test_format("%s", paths[0] + strlen(folder) + 1);
}

const char *backup_newest_checkpoint(const char *folder, const char *table)
{
    g_auto(GStrv) paths = folder_paths(test_format("%s/tables/%s@admin", folder, table));
    const char *newest = NULL;
    for (char **path = paths; *path != NULL; path++)
        if (g_ascii_isdigit(strrchr(*path, '/')[1]))
            newest = test_format("%s", *path + strlen(folder) + 1);
    ck_assert_ptr_nonnull(newest);
    return newest;
}

void backup_flip_byte(const char *folder, const char *path)
{
    int fd = open(test_format("%s/%s", folder, path), O_RDWR | O_CLOEXEC);
    ck_assert_int_ge(fd, 0);
    off_t middle = lseek(fd, 0, SEEK_END) / 2;
    uint8_t byte = 0;
    ck_assert_int_eq(pread(fd, &byte, 1, middle), 1);
    byte = (uint8_t)~byte;
    ck_assert_int_eq(pwrite(fd, &byte, 1, middle), 1);
    close(fd);
}

bool backup_has(const char *folder, const char *path)
{
    return g_file_test(test_format("%s/%s", folder, path), G_FILE_TEST_EXISTS);
}

void backup_remove(const char *folder, const char *path)
{
    ck_assert_msg(backup_has(folder, path), "%s has no %s", folder, path);
    fps_remove_tree(test_format("%s/%s", folder, path));
}

flexps_table *backup_create_table(const struct cluster *cluster, const char *name)
{
    return client_create(cluster, name, (struct flexps_spec){1, .rows = TABLE_ROWS});
}

void backup_count_up(flexps_table *table)
{
    MUST(client_add(table, 0, 1));
    MUST(flexps_flush(table, NULL));
}

float backup_count_of(const struct cluster *cluster, const char *table)
{
    g_autoptr(flexps_table) handle =
        client_open((struct flexps_options){.server = cluster->url}, table);
    return client_get(handle, 0);
}
