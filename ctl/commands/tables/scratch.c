/* Scratch files, which keep what is parsed from a large text file out of memory. */
#include "common/os/file.h"
#include "common/os/memory/spill_buffer.h"
#include "ctl/commands/tables/tables.h"

fps_scratch *fps_scratch_open(GError **error)
{
    int fd = fps_file_open_temp(fps_spill_dir(), error);
    return fd >= 0 ? fdopen(fd, "w+") : NULL;
}

GBytes *fps_scratch_map(fps_scratch *scratch, GError **error)
{
    if (fflush(scratch) != 0 || ferror(scratch)) {
        fps_set_errno(error, FPS_FAILED, "cannot write a temporary file in %s", fps_spill_dir());
        return NULL;
    }
    g_autoptr(GMappedFile) mapped = g_mapped_file_new_from_fd(fileno(scratch), FALSE, error);
    if (mapped == NULL)
        fps_error_recode(error, FPS_FAILED);
    return mapped != NULL ? g_mapped_file_get_bytes(mapped) : NULL;
}
