/* Tells a damaged compressed file from one with a bad record. */
#include "common/input/source/decompressor.h"

#include <string.h>

enum {
    MAX_CHECKED_BYTES = 128 << 20 /* a larger file would hold up the report of a bad record */
};

static bool check_file(const struct fps_source_file *file, GError **error)
{
    g_autoptr(fps_decompressor) decompressor = fps_decompressor_open(file, error);
    return decompressor != NULL && fps_decompressor_check_rest(decompressor, error);
}

void fps_source_blame_damage(const fps_source *source, GError **error)
{
    if (error == NULL || *error == NULL || fps_error_status(*error) != FPS_INVALID)
        return;
    for (size_t i = 0; i < fps_source_file_count(source); i++) {
        const struct fps_source_file *file = fps_source_file_at(source, i);
        GError *damage = NULL;
        if (fps_expansion_is_exceeded(file->expansion))
            return;
        if (file->size_bytes <= MAX_CHECKED_BYTES &&
            strstr((*error)->message, file->name) != NULL && !check_file(file, &damage)) {
            g_clear_error(error);
            g_propagate_error(error, damage);
            return;
        }
    }
}
