#include "ctl/ui/output_file.h"

#include "ctl/ui/interrupt.h"

#include <fcntl.h>
#include <unistd.h>

static void remove_file(void *path)
{
    unlink(path);
}

bool fps_output_file_write(const char *path, fps_contents_fn *write, void *context, GError **error)
{
    g_autofree char *partial = g_strconcat(path, ".XXXXXX", NULL);
    int fd = g_mkstemp_full(partial, O_WRONLY | O_CLOEXEC, 0666);
    if (fd < 0)
        return fps_fail_errno(error, FPS_INVALID, "cannot write %s", path);
    fps_interrupt_add(remove_file, partial);
    FILE *out = fdopen(fd, "w");
    bool ok = write(context, out, error);
    bool closed = fclose(out) == 0;
    ok = ok && ((closed && rename(partial, path) == 0) ||
                fps_fail_errno(error, FPS_FAILED, "cannot write %s", path));
    fps_interrupt_remove(partial);
    if (!ok)
        remove_file(partial);
    return ok;
}
