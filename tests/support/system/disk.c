#include "tests/support/system/disk.h"

#include "common/store/damage.h"
#include "tests/support/system/jobs.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

void disk_mount_small(const char *folder, unsigned size_mib)
{
    ck_assert_int_eq(g_mkdir_with_parents(folder, 0700), 0);
    ck_assert_int_eq(unshare(CLONE_NEWNS), 0);
    ck_assert_int_eq(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
    ck_assert_int_eq(mount("small", folder, "tmpfs", 0, test_format("size=%um", size_mib)), 0);
}

void disk_fill(const char *path)
{
    static const char zeros[1 << 16];
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    ck_assert_int_ge(fd, 0);
    while (write(fd, zeros, sizeof zeros) > 0)
        ;
    close(fd);
}

static bool flip(const char *path, double position, size_t count, uint8_t mask)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return false;
    off_t last = lseek(fd, 0, SEEK_END) - (off_t)count, offset = (off_t)(position * (double)last);
    g_autofree uint8_t *bytes = g_malloc0(count);
    bool ok = last >= 0 && pread(fd, bytes, count, offset) == (ssize_t)count;
    for (size_t i = 0; i < count; i++)
        bytes[i] ^= mask;
    ok = ok && pwrite(fd, bytes, count, offset) == (ssize_t)count;
    close(fd);
    return ok;
}

bool disk_flip(const char *path, double position, size_t count)
{
    return flip(path, position, count, UINT8_MAX);
}

bool disk_flip_bit(const char *path, double position)
{
    return flip(path, position, 1, 1);
}

static void add_files(GStrvBuilder *files, const char *folder)
{
    g_auto(GStrv) paths = folder_paths(folder);
    for (char **path = paths; *path != NULL; path++)
        if (g_file_test(*path, G_FILE_TEST_IS_REGULAR))
            g_strv_builder_add(files, *path);
        else
            add_files(files, *path);
}

GStrv disk_files(const char *folder)
{
    g_autoptr(GStrvBuilder) files = g_strv_builder_new();
    add_files(files, folder);
    return g_strv_builder_end(files);
}

const char *disk_largest_file(const char *folder)
{
    g_auto(GStrv) paths = disk_files(folder);
    const char *largest = NULL;
    struct stat info, most = {0};
    for (char **path = paths; *path != NULL; path++)
        if (stat(*path, &info) == 0 && info.st_size >= most.st_size) {
            largest = *path;
            most = info;
        }
    ck_assert_msg(largest != NULL, "%s has no file", folder);
    return test_format("%s", largest);
}

bool disk_has_set_aside(const char *path)
{
    return g_file_test(test_format("%s" FPS_DAMAGED_SUFFIX, path), G_FILE_TEST_EXISTS);
}
