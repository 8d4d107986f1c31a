/* The listing of an input archive: a blob that names a run's input files and the blob chunks of
 * each. */
#include "proto/wire/messages.h"

enum {
    LISTING_VERSION = 1
};

/* clang-format off */
static FPS_WIRE_SCHEMA(fps_archived_file,
    FPS_FIELD("name", fps_archived_file, name, TEXT),
    FPS_FIELD("packed_bytes", fps_archived_file, packed_bytes, UINT),
    FPS_PACKED("chunks", fps_archived_file, chunks));

FPS_WIRE_SCHEMA(fps_archived_files,
    FPS_FIELD("version", fps_archived_files, version, UINT),
    FPS_NESTED("files", fps_archived_files, files, LIST, fps_archived_file));
/* clang-format on */

GBytes *fps_archived_files_encode(const struct fps_archived_files *archive)
{
    return fps_wire_to_bytes(&fps_archived_files_schema,
                             &(struct fps_archived_files){LISTING_VERSION, archive->files});
}

bool fps_archived_files_decode(GBytes *blob, struct fps_archived_files *archive, GError **error)
{
    if (!fps_wire_decode(&fps_archived_files_schema, blob, NULL, archive, error))
        return fps_fail_within(error, "the list of its input: ");
    return archive->version == LISTING_VERSION ||
           fps_fail(error, archive->version > LISTING_VERSION ? FPS_UNSUPPORTED : FPS_INVALID,
                    "the list of its input has format %" G_GUINT64_FORMAT
                    ", which this flexps cannot read; upgrade it",
                    archive->version);
}

struct fps_blob_query fps_archived_files_blobs(const struct fps_archived_files *archive)
{
    struct fps_blob_query query = {0};
    FPS_EACH (file, archive->files)
        FPS_EACH (chunk, file->chunks)
            *fps_list_add(query.digests) = *chunk;
    return query;
}

json_t *fps_inputs_json(const struct fps_submission *submission)
{
    json_t *inputs = json_array();
    FPS_EACH (input, submission->inputs) {
        struct fps_digest_text digest = fps_digest_text(&input->content);
        json_array_append_new(inputs,
                              json_pack("{ss ss so sb}", "key", input->key, "digest", digest.hex,
                                        "bytes", fps_json_count(input->size_bytes), "kept",
                                        fps_digest_is_set(&input->listing)));
    }
    return inputs;
}
