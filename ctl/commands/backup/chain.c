#include "ctl/commands/backup/chain.h"

/* From this format on, the first map has only the version, and the head follows in a record. */
enum {
    FIRST_VERSION_WITH_RECORDS = 3,
    RECORD_FRAME_BYTES = 32,
};

struct head {
    uint64_t version;
    struct fps_digest parent;
};

/* clang-format off */
static FPS_WIRE_SCHEMA(head,
    FPS_FIELD("version", head, version, UINT),
    FPS_FIELD("parent", head, parent, PLAIN));
/* clang-format on */

static struct head head_at(GBytes *file, size_t *offset)
{
    struct head head = {0};
    g_autoptr(GError) ignored = NULL;
    if (file != NULL && *offset < g_bytes_get_size(file))
        fps_wire_decode(&head_schema, file, offset, &head, &ignored);
    return head;
}

struct fps_digest fps_chain_parent_of(const char *file)
{
    g_autoptr(GMappedFile) mapped = g_mapped_file_new(file, FALSE, NULL);
    g_autoptr(GBytes) bytes = mapped != NULL ? g_mapped_file_get_bytes(mapped) : NULL;
    size_t offset = 0;
    struct head head = head_at(bytes, &offset);
    offset += RECORD_FRAME_BYTES;
    return head.version < FIRST_VERSION_WITH_RECORDS ? head.parent : head_at(bytes, &offset).parent;
}

/* A parent's name sorts before its child's. */
bool fps_chain_follow(const fps_copy *copy, const fps_folder_listing *listing, const char *name,
                      GHashTable *names)
{
    struct fps_digest parent = fps_backup_digest_in(name);
    struct fps_digest_text wanted = fps_digest_text(&parent);
    for (size_t i = listing->files.count; i-- > 0 && fps_digest_is_set(&parent);) {
        char *candidate = listing->files.at[i].name;
        if (!g_str_has_suffix(candidate, wanted.hex))
            continue;
        g_hash_table_add(names, candidate);
        g_autofree char *file = g_build_filename(copy->dir, listing->path, candidate, NULL);
        parent = fps_chain_parent_of(file);
        wanted = fps_digest_text(&parent);
    }
    return !fps_digest_is_set(&parent);
}

const char *fps_chain_newest(const fps_folder_listing *listing, GHashTable *except)
{
    for (size_t i = listing->has_checkpoints ? listing->files.count : 0; i-- > 0;) {
        const char *name = listing->files.at[i].name;
        if (fps_backup_kind_of(listing->path, name) == FPS_BACKUP_CHECKPOINT &&
            (except == NULL || !g_hash_table_contains(except, name)))
            return name;
    }
    return NULL;
}
