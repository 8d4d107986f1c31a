#include "common/os/memory/spill_buffer.h"

#include "common/os/machine.h"

#include <sys/mman.h>
#include <sys/uio.h>

static void unmap(void *data)
{
    g_autofree struct iovec *mapping = data;
    munmap(mapping->iov_base, mapping->iov_len);
}

GBytes *fps_spill_buffer_new(size_t size_bytes, void **data, GError **error)
{
    if (size_bytes <= fps_machine_memory_bytes() / 4)
        return g_bytes_new_take(*data = g_malloc0(MAX(size_bytes, 1)), size_bytes);
    struct fps_spill_failure failure;
    if ((*data = fps_spill_map(fps_spill_dir(), size_bytes, &failure)) == NULL) {
        fps_set_error(error, FPS_FAILED, "cannot spill a table: %s", failure.text);
        return NULL;
    }
    struct iovec mapping = {*data, size_bytes};
    return g_bytes_new_with_free_func(*data, size_bytes, unmap,
                                      g_memdup2(&mapping, sizeof mapping));
}
