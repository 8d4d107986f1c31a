#include "apps/npy.h"

#include <stdio.h>

enum {
    HEADER_BYTES = 128,
    PREAMBLE_BYTES = 10, /* the magic, the version, and the length of the rest */
};

bool fps_npy_write(const char *folder, const char *name, const struct fps_table *shape,
                   const void *cells, GError **error)
{
    static const char *const types[] = {[FPS_F32] = "<f4", [FPS_F64] = "<f8", [FPS_I32] = "<i4"};
    g_assert(shape->type < G_N_ELEMENTS(types));
    g_autofree char *description =
        g_strdup_printf("{'descr': '%s', 'fortran_order': False, 'shape': (%" G_GUINT64_FORMAT
                        ", %" G_GUINT64_FORMAT "), }",
                        types[shape->type], shape->rows, shape->width);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    FILE *file = fopen(path, "we");
    if (file == NULL)
        return fps_fail_errno(error, FPS_FAILED, "cannot write %s", path);
    int rest = HEADER_BYTES - PREAMBLE_BYTES;
    bool written = fprintf(file, "\x93NUMPY\x01%c%c%c%-*s\n", 0, rest, 0, rest - 1, description) ==
                       HEADER_BYTES &&
                   fwrite(cells, fps_table_bytes(shape), 1, file) == 1;
    return (fclose(file) == 0 && written) ||
           fps_fail_errno(error, FPS_FAILED, "cannot write %s", path);
}
