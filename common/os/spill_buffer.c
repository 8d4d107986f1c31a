#include "common/os/spill_buffer.h"

#include "common/os/daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    SMALL_BYTES = 8 << 20 /* not worth asking how much memory there is */
};

/* /tmp is often in memory, which is what spilling is meant to spare. */
const char *fps_spill_dir(void)
{
    return g_getenv("TMPDIR") != NULL ? g_get_tmp_dir() : "/var/tmp";
}

static void unmap(void *data)
{
    g_autofree struct iovec *mapping = data;
    munmap(mapping->iov_base, mapping->iov_len);
}

/* Preallocates the file, since a write to a mapping raises SIGBUS if the disk is full. */
static GBytes *map_file(size_t size_bytes, void **data)
{
    g_autofree char *path = g_build_filename(fps_spill_dir(), "flexps-XXXXXX", NULL);
    int fd = g_mkstemp_full(path, O_RDWR | O_CLOEXEC, 0600);
    if (fd < 0)
        return NULL;
    unlink(path);
    errno = posix_fallocate(fd, 0, (off_t)size_bytes);
    *data =
        errno == 0 ? mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;
    close(fd);
    struct iovec mapping = {*data, size_bytes};
    return *data == MAP_FAILED ? NULL
                               : g_bytes_new_with_free_func(*data, size_bytes, unmap,
                                                            g_memdup2(&mapping, sizeof mapping));
}

GBytes *fps_spill_buffer_new(size_t size_bytes, void **data, GError **error)
{
    if (size_bytes <= SMALL_BYTES || size_bytes <= fps_machine_memory_bytes() / 4)
        return g_bytes_new_take(*data = g_malloc0(MAX(size_bytes, 1)), size_bytes);
    g_autofree char *size = g_format_size(size_bytes);
    GBytes *bytes = map_file(size_bytes, data);
    if (bytes == NULL)
        fps_set_errno(error, FPS_FAILED, "cannot spill %s to %s (set TMPDIR to use another folder)",
                      size, fps_spill_dir());
    return bytes;
}
