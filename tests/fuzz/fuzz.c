#include "tests/fuzz/fuzz.h"

#include "common/os/file.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

GBytes *fuzz_take(GBytes **rest, const char *divider)
{
    g_autoptr(GBytes) all = g_steal_pointer(rest);
    size_t size_bytes = 0;
    const char *data = g_bytes_get_data(all, &size_bytes);
    const char *found = size_bytes > 0 ? memmem(data, size_bytes, divider, strlen(divider)) : NULL;
    if (found == NULL)
        return g_steal_pointer(&all);
    size_t front_bytes = (size_t)(found - data), next = front_bytes + strlen(divider);
    *rest = g_bytes_new_from_bytes(all, next, size_bytes - next);
    return g_bytes_new_from_bytes(all, 0, front_bytes);
}

const char *fuzz_file(size_t index, GBytes *content)
{
    static struct {
        int fd;
        char *path;
    } files[FUZZ_MAX_FILES];
    if (files[index].path == NULL) {
        files[index].fd = memfd_create("input", MFD_CLOEXEC);
        files[index].path = g_strdup_printf("/dev/fd/%d", files[index].fd);
    }
    size_t size_bytes = 0;
    const void *data = g_bytes_get_data(content, &size_bytes);
    if (!fps_file_write(files[index].fd, data, size_bytes, 0) ||
        ftruncate(files[index].fd, (off_t)size_bytes) != 0)
        g_error("cannot write a file in memory: %s", g_strerror(errno));
    return files[index].path;
}

bool fuzz_check_result(bool ok, const GError *error)
{
    g_assert(ok == (error == NULL));
    g_assert(ok || *error->message != '\0');
    return ok;
}
