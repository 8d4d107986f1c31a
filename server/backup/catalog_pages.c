#include "server/backup/catalog_pages.h"

#include "common/base/clock.h"
#include "proto/backup/layout.h"
#include "server/backup/catalog_writes.h"

#include <inttypes.h>
#include <sqlite3.h>
#include <sys/stat.h>

enum {
    BUSY_MS = 10000,
    RECHECK_SECONDS = 30, /* after damage was found */
};

struct fps_catalog_pages {
    fps_server *server;
    char *path;
    bool is_known; /* the file was checked, and only this process has written it since */
    uint64_t page_bytes;
    FPS_LIST(struct fps_digest) digests;
    FPS_LIST(struct fps_digest) groups;
    GError *damage;
    int64_t damage_found_us;
};

struct fps_catalog_reader {
    sqlite3 *db;
    sqlite3 *checkpointer; /* a connection cannot checkpoint while it reads */
    sqlite3_file *file;    /* closing a descriptor of our own would drop SQLite's locks */
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

fps_catalog_pages *fps_catalog_pages_new(fps_server *server)
{
    fps_catalog_pages *pages = g_new0(fps_catalog_pages, 1);
    pages->server = server;
    pages->path = g_build_filename(server->config->state_dir, FPS_BACKUP_CATALOG, NULL);
    return pages;
}

void fps_catalog_pages_free(fps_catalog_pages *pages)
{
    fps_list_clear(pages->digests);
    fps_list_clear(pages->groups);
    g_clear_error(&pages->damage);
    g_free(pages->path);
    g_free(pages);
}

void fps_catalog_reader_close(fps_catalog_reader *reader)
{
    sqlite3_close(reader->db);
    sqlite3_close(reader->checkpointer);
    g_free(reader);
}

static bool fail_sqlite(sqlite3 *db, GError **error)
{
    return fps_fail(error, FPS_FAILED, "the coordinator cannot read it: %s", sqlite3_errmsg(db));
}

/* The first column of the first row, or NULL. */
static char *query(sqlite3 *db, const char *sql, GError **error)
{
    g_autoptr(sqlite3_stmt) statement = NULL;
    if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL) == SQLITE_OK &&
        sqlite3_step(statement) == SQLITE_ROW)
        return g_strdup((const char *)sqlite3_column_text(statement, 0));
    fail_sqlite(db, error);
    return NULL;
}

/* SQLite would delete the log of an empty file. */
static bool connect_to(const char *path, sqlite3 **db, GError **error)
{
    struct stat info;
    if (stat(path, &info) != 0 || info.st_size == 0)
        return fps_fail(error, FPS_FAILED, "it is missing or empty on the coordinator");
    return (sqlite3_open_v2(path, db, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK &&
            sqlite3_busy_timeout(*db, BUSY_MS) == SQLITE_OK &&
            sqlite3_exec(*db, "PRAGMA schema_version", NULL, NULL, NULL) == SQLITE_OK) ||
           fail_sqlite(*db, error);
}

/* Moves all commits from the log into the main file. */
static bool checkpoint(sqlite3 *db, GError **error)
{
    int logged = 0, moved = 0;
    int result = sqlite3_wal_checkpoint_v2(db, "main", SQLITE_CHECKPOINT_PASSIVE, &logged, &moved);
    if (result == SQLITE_BUSY || (result == SQLITE_OK && moved < logged))
        return fps_fail(error, FPS_CONFLICT, "another backup or program is reading the catalog");
    if (result != SQLITE_OK)
        return fps_fail(error, FPS_FAILED, "the coordinator cannot write it: %s",
                        sqlite3_errmsg(db));
    return logged >= 0 || fps_fail(error, FPS_FAILED, "it has no write-ahead log");
}

struct freezing {
    fps_catalog_reader *reader;
    GError **error;
    bool ok;
};

/* On the catalog queue, so that no write comes between the two steps. */
static void freeze_file(void *self, void *done)
{
    struct freezing *freezing = self;
    sqlite3 *db = freezing->reader->db;
    freezing->ok =
        (sqlite3_exec(db, "BEGIN; PRAGMA schema_version", NULL, NULL, NULL) == SQLITE_OK ||
         fail_sqlite(db, freezing->error)) &&
        checkpoint(freezing->reader->checkpointer, freezing->error);
    g_async_queue_push(done, freezing);
    g_async_queue_unref(done);
}

/* A first checkpoint leaves little for the one that holds up the catalog queue. */
static fps_catalog_reader *open_reader(const fps_catalog_pages *pages, GError **error)
{
    g_autoptr(fps_catalog_reader) reader = g_new0(fps_catalog_reader, 1);
    if (!connect_to(pages->path, &reader->db, error) ||
        !connect_to(pages->path, &reader->checkpointer, error))
        return NULL;
    checkpoint(reader->checkpointer, NULL);
    g_autoptr(GAsyncQueue) done = g_async_queue_new();
    struct freezing freezing = {reader, .error = error};
    fps_work_queue_post(pages->server->catalog_queue, freeze_file, &freezing,
                        g_async_queue_ref(done));
    g_async_queue_pop(done);
    sqlite3_file_control(reader->db, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&reader->file);
    return freezing.ok ? g_steal_pointer(&reader) : NULL;
}

static bool read_page(const fps_catalog_pages *pages, fps_catalog_reader *reader, uint64_t number,
                      void *page, GError **error)
{
    sqlite3_int64 offset = (sqlite3_int64)number * (sqlite3_int64)pages->page_bytes;
    return reader->file->pMethods->xRead(reader->file, page, (int)pages->page_bytes, offset) ==
               SQLITE_OK ||
           fps_fail(error, FPS_FAILED, "the coordinator cannot read its page %" PRIu64, number + 1);
}

/* Pages have no checksums, so this is all that tells damage from a change by another process. */
static bool check_structure(fps_catalog_reader *reader, GError **error)
{
    g_autofree char *verdict = query(reader->db, "PRAGMA quick_check(1)", error);
    return verdict != NULL && (strcmp(verdict, "ok") == 0 ||
                               fps_fail(error, FPS_FAILED, "it is damaged on the coordinator: %s",
                                        g_strdelimit(verdict, "\n", ' ')));
}

static bool hash_group(fps_catalog_pages *pages, fps_catalog_reader *reader, uint64_t group,
                       const struct fps_catalog_writes *writes, GError **error)
{
    g_autofree void *page = g_malloc(pages->page_bytes);
    uint64_t first = group * FPS_BACKUP_GROUP_PAGES;
    uint64_t count = fps_backup_pages_in_group(pages->digests.count, group);
    for (uint64_t i = first; i < first + count; i++) {
        if (!fps_catalog_writes_touch(writes, i * pages->page_bytes, pages->page_bytes))
            continue;
        if (!read_page(pages, reader, i, page, error))
            return false;
        pages->digests.at[i] = fps_digest_of(page, pages->page_bytes);
    }
    pages->groups.at[group] = fps_backup_digest_of_all(pages->digests.at + first, count);
    return true;
}

static bool measure(fps_catalog_pages *pages, fps_catalog_reader *reader,
                    struct fps_catalog_writes *writes, GError **error)
{
    g_autofree char *size = query(reader->db, "PRAGMA page_size", error);
    g_autofree char *count = size != NULL ? query(reader->db, "PRAGMA page_count", error) : NULL;
    if (count == NULL)
        return false;
    uint64_t page_bytes = g_ascii_strtoull(size, NULL, 10);
    size_t page_count = g_ascii_strtoull(count, NULL, 10), known = pages->digests.count;
    size_t groups = fps_backup_group_count(page_count), known_groups = pages->groups.count;
    writes->are_unknown |= !pages->is_known || page_bytes != pages->page_bytes;
    writes->min_size_bytes = MIN(writes->min_size_bytes, MIN(known, page_count) * page_bytes);
    pages->page_bytes = page_bytes;
    pages->digests.count = MIN(known, page_count);
    pages->groups.count = MIN(known_groups, groups);
    if (page_count > known)
        (void)fps_list_extend(pages->digests, page_count - known);
    if (groups > known_groups)
        (void)fps_list_extend(pages->groups, groups - known_groups);
    return true;
}

/* The last group counts as written unless it is full, so that its digest follows the size. */
static bool update_digests(fps_catalog_pages *pages, fps_catalog_reader *reader, GError **error)
{
    struct fps_catalog_writes writes = fps_catalog_writes_take(pages->path);
    bool ok = measure(pages, reader, &writes, error) &&
              (!writes.are_unknown || check_structure(reader, error));
    uint64_t group_bytes = pages->page_bytes * FPS_BACKUP_GROUP_PAGES;
    for (uint64_t group = 0; ok && group < pages->groups.count; group++)
        if (fps_catalog_writes_touch(&writes, group * group_bytes, group_bytes))
            ok = hash_group(pages, reader, group, &writes, error);
    fps_list_clear(writes.blocks);
    return pages->is_known = ok;
}

fps_catalog_reader *fps_catalog_pages_snapshot(fps_catalog_pages *pages,
                                               struct fps_backup_snapshot *snapshot, GError **error)
{
    if (g_get_monotonic_time() - pages->damage_found_us > RECHECK_SECONDS * FPS_US_PER_SECOND)
        g_clear_error(&pages->damage);
    g_autoptr(fps_catalog_reader) reader = pages->damage == NULL ? open_reader(pages, error) : NULL;
    if (reader != NULL && !update_digests(pages, reader, &pages->damage))
        pages->damage_found_us = g_get_monotonic_time();
    if (pages->damage != NULL)
        g_propagate_error(error, g_error_copy(pages->damage));
    if (reader == NULL || pages->damage != NULL)
        return NULL;
    snapshot->page_bytes = pages->page_bytes;
    snapshot->pages = pages->digests.count;
    fps_list_copy(snapshot->groups, pages->groups);
    return g_steal_pointer(&reader);
}

static bool is_valid(const fps_catalog_pages *pages, const struct fps_backup_pages *request)
{
    FPS_EACH (group, request->numbers)
        if (*group >= pages->groups.count)
            return false;
    return request->numbers.count <= fps_backup_max_groups(pages->page_bytes) &&
           request->digests.count == request->numbers.count * FPS_BACKUP_GROUP_PAGES;
}

static bool read_intact_page(fps_catalog_pages *pages, fps_catalog_reader *reader, uint64_t number,
                             void *page, GError **error)
{
    if (!read_page(pages, reader, number, page, error))
        return false;
    struct fps_digest digest = fps_digest_of(page, pages->page_bytes);
    if (fps_digest_equal(&digest, &pages->digests.at[number]))
        return true;
    pages->is_known = false;
    return fps_fail(error, FPS_FAILED, "its page %" PRIu64 " is damaged on the coordinator",
                    number + 1);
}

bool fps_catalog_pages_read(fps_catalog_pages *pages, fps_catalog_reader *reader,
                            const struct fps_backup_pages *request, struct fps_backup_pages *reply,
                            GError **error)
{
    if (!is_valid(pages, request))
        return fps_fail(error, FPS_INVALID, "the catalog has no such groups of pages");
    for (size_t i = 0; i < request->digests.count; i++) {
        uint64_t number = request->numbers.at[i / FPS_BACKUP_GROUP_PAGES] * FPS_BACKUP_GROUP_PAGES +
                          i % FPS_BACKUP_GROUP_PAGES;
        if (number < pages->digests.count &&
            !fps_digest_equal(&request->digests.at[i], &pages->digests.at[number]))
            *fps_list_add(reply->numbers) = number;
    }
    char *page = g_malloc0(reply->numbers.count * pages->page_bytes);
    reply->data = g_bytes_new_take(page, reply->numbers.count * pages->page_bytes);
    g_autoptr(GError) damage = NULL;
    for (size_t i = 0; i < reply->numbers.count && damage == NULL; i++, page += pages->page_bytes)
        read_intact_page(pages, reader, reply->numbers.at[i], page, &damage);
    reply->failure = damage != NULL ? g_strdup(damage->message) : NULL;
    return true;
}
