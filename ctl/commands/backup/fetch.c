/* Adds the wanted files to a copy. A blob or a checkpoint must match the digest in its name, and a
 * checkpoint's parent must be there. */
#include "ctl/commands/backup/chain.h"
#include "ctl/commands/backup/pass.h"
#include "ctl/ui/print.h"

enum {
    MAX_PIECES = 512 /* in a request */
};

struct fetch {
    struct fps_hasher hasher; /* of the file that is arriving */
    fps_pass *pass;
    enum fps_backup_kind kind;
    fps_file_batch *batch;
    GPtrArray *paths;
    GHashTable *parents; /* FOLDER/DIGEST of each checkpoint that the copy has, or is about to */
};

/* So that the next backup knows the names for its own. */
static bool record_top_names(const fps_pass *pass, const struct fps_difference *top, GError **error)
{
    fps_copy *copy = pass->backup->copy;
    if (!json_is_array(json_object_get(copy->record, "top")))
        json_object_set_new(copy->record, "top", json_array());
    json_t *names = json_object_get(copy->record, "top");
    size_t before = json_array_size(names);
    FPS_EACH (file, top->wanted)
        if (!fps_copy_records(copy, "top", file->name))
            json_array_append_new(names, fps_json_text(file->name));
    return json_array_size(names) == before || fps_copy_save_record(copy, error);
}

static bool keep(fps_backup *backup, fps_file_batch *batch, const char *path, GError **error)
{
    backup->copied_files++;
    backup->copied_bytes += batch->size_bytes;
    return fps_file_batch_keep(batch, path, error);
}

static bool is_damaged(const fps_pass *pass, const char *path)
{
    const struct fps_damage *damage = g_hash_table_lookup(pass->backup->damage, path);
    return damage != NULL && damage->is_current;
}

/* Refs and the manifests of old tables name blobs. */
bool fps_pass_write_small_files(fps_pass *pass, bool after_blobs, GError **error)
{
    g_auto(fps_file_batch) batch = {.copy = pass->backup->copy};
    FPS_EACH (folder, pass->differences) {
        if ((strchr(folder->path, '/') != NULL) != after_blobs)
            continue;
        if (*folder->path == '\0' && !record_top_names(pass, folder, error))
            return false;
        FPS_EACH (file, folder->wanted) {
            g_autofree char *path = fps_backup_path(folder->path, file->name);
            if (strcmp(file->name, FPS_BACKUP_LOSSES) == 0 &&
                !fps_pass_keep_checkpoints(pass, folder->path, error))
                return false;
            if (fps_backup_kind_of(folder->path, file->name) == FPS_BACKUP_SMALL &&
                !is_damaged(pass, path) &&
                !(fps_file_batch_append(&batch, file->content, error) &&
                  keep(pass->backup, &batch, path, error)))
                return false;
        }
    }
    return fps_file_batch_publish(&batch, error);
}

static char *parent_key(const char *path, struct fps_digest digest)
{
    g_autofree char *folder = g_path_get_dirname(path);
    struct fps_digest_text text = fps_digest_text(&digest);
    return fps_backup_path(folder, text.hex);
}

static void add_parents(struct fetch *fetch, const fps_folder_listing *ours)
{
    FPS_EACH (file, ours->files) {
        g_autofree char *path = fps_backup_path(ours->path, file->name);
        if (fps_backup_kind_of(ours->path, file->name) == FPS_BACKUP_CHECKPOINT)
            g_hash_table_add(fetch->parents, parent_key(path, fps_backup_digest_in(path)));
    }
}

static void list_wanted(struct fetch *fetch, const struct fps_difference *folder)
{
    const fps_folder_listing *ours = g_hash_table_lookup(fetch->pass->backup->tree, folder->path);
    if (ours != NULL && ours->has_checkpoints && fetch->kind == FPS_BACKUP_CHECKPOINT)
        add_parents(fetch, ours);
    FPS_EACH (file, folder->wanted) {
        g_autofree char *path = fps_backup_path(folder->path, file->name);
        if (fps_backup_kind_of(folder->path, file->name) == fetch->kind &&
            !fps_pass_skips(fetch->pass, path))
            g_ptr_array_add(fetch->paths, g_steal_pointer(&path));
    }
}

static bool has_parent(const struct fetch *fetch, const char *path)
{
    struct fps_digest parent = fps_chain_parent_of(fetch->batch->current);
    g_autofree char *key = parent_key(path, parent);
    return !fps_digest_is_set(&parent) || g_hash_table_contains(fetch->parents, key);
}

/* Why the file that has just arrived cannot be kept, or NULL. */
static const char *find_fault(struct fetch *fetch, const char *path,
                              const struct fps_backup_piece *last)
{
    struct fps_digest found = fps_hasher_finish(&fetch->hasher), named = fps_backup_digest_in(path);
    fps_hasher_start(&fetch->hasher);
    if (*last->failure != '\0')
        return last->failure;
    if (!fps_digest_equal(&found, &named))
        return "it does not match its digest; run flexpsctl verify";
    if (fetch->kind == FPS_BACKUP_CHECKPOINT && !has_parent(fetch, path))
        return "it builds on a checkpoint that is damaged or missing";
    return NULL;
}

static bool take_piece(struct fetch *fetch, const char *path, const struct fps_backup_piece *piece,
                       GError **error)
{
    fps_hasher_add(&fetch->hasher, g_bytes_get_data(piece->data, NULL),
                   g_bytes_get_size(piece->data));
    if (!fps_file_batch_append(fetch->batch, piece->data, error))
        return false;
    if (!piece->ends_file)
        return true;
    const char *fault = find_fault(fetch, path, piece);
    fetch->pass->must_repeat |= piece->is_gone;
    if (fault != NULL && !fetch->pass->must_repeat)
        fps_pass_add_damage(fetch->pass, path, fault);
    if (fault != NULL) {
        fps_file_batch_discard(fetch->batch);
        return true;
    }
    if (fetch->kind == FPS_BACKUP_CHECKPOINT)
        g_hash_table_add(fetch->parents, parent_key(path, fps_backup_digest_in(path)));
    return keep(fetch->pass->backup, fetch->batch, path, error);
}

struct position {
    guint file;
    uint64_t offset;
};

static struct fps_pending_call ask(const struct fetch *fetch, struct position from)
{
    struct fps_backup_pieces request = {0};
    for (guint i = from.file; i < fetch->paths->len && request.pieces.count < MAX_PIECES; i++)
        *fps_list_add(request.pieces) = (struct fps_backup_piece){
            fetch->paths->pdata[i], .offset = i == from.file ? from.offset : 0};
    struct fps_pending_call call =
        fps_client_send(fetch->pass->backup->client, FPS_BACKUP_READ, &request, FPS_BULK_MS);
    fps_list_clear(request.pieces);
    return call;
}

static bool advance(const struct fetch *fetch, struct position *next,
                    const struct fps_backup_pieces *reply, GError **error)
{
    struct position before = *next;
    FPS_EACH (piece, reply->pieces) {
        if (next->file == fetch->paths->len)
            return fps_fail(error, FPS_FAILED, "the server sent files that were not asked for");
        *next = piece->ends_file
                    ? (struct position){.file = next->file + 1}
                    : (struct position){next->file, next->offset + g_bytes_get_size(piece->data)};
    }
    return next->file > before.file || next->offset > before.offset ||
           fps_fail(error, FPS_FAILED, "the server sent none of the files that were asked for");
}

static bool take_pieces(struct fetch *fetch, guint file, const struct fps_backup_pieces *reply,
                        GError **error)
{
    FPS_EACH (piece, reply->pieces) {
        if (!take_piece(fetch, fetch->paths->pdata[file], piece, error))
            return false;
        file += piece->ends_file;
    }
    fps_print_progress("copied %u of %u %s", file, fetch->paths->len,
                       fetch->kind == FPS_BACKUP_BLOB ? "blobs" : "checkpoint files");
    return true;
}

/* The next request is under way while a reply is hashed and written. */
static bool fetch_all(struct fetch *fetch, GError **error)
{
    struct position next = {0};
    struct fps_pending_call call = ask(fetch, next);
    bool ok = true;
    for (bool is_pending = true; is_pending;) {
        struct fps_backup_pieces reply = {0};
        g_autoptr(GError) ignored = NULL;
        guint first = next.file;
        ok = fps_client_receive(&call, &reply, ok ? error : &ignored) && ok &&
             advance(fetch, &next, &reply, error);
        if ((is_pending = ok && next.file < fetch->paths->len))
            call = ask(fetch, next);
        ok = ok && take_pieces(fetch, first, &reply, error);
        fps_wire_clear(&fps_backup_pieces_schema, &reply);
    }
    fps_print_progress_end();
    return ok;
}

bool fps_pass_fetch(fps_pass *pass, enum fps_backup_kind kind, GError **error)
{
    g_auto(fps_file_batch) batch = {.copy = pass->backup->copy};
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) parents = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct fetch fetch = {.pass = pass, kind, &batch, paths, parents};
    fps_hasher_start(&fetch.hasher);
    FPS_EACH (folder, pass->differences)
        list_wanted(&fetch, folder);
    if (paths->len == 0)
        return true;
    bool ok = fetch_all(&fetch, error);
    fps_file_batch_discard(&batch);
    return fps_file_batch_publish(&batch, ok ? error : NULL) && ok; /* what has arrived is kept */
}
