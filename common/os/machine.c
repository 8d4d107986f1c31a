#include "common/os/machine.h"

#include <errno.h>
#include <glib.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* The lowest limit of a cgroup and its ancestors. Truncates `group`. */
static uint64_t cgroup_limit(const char *root, char *group, const char *file)
{
    uint64_t min = UINT64_MAX;
    for (char *slash = group + strlen(group); slash != NULL; slash = strrchr(group, '/')) {
        *slash = '\0';
        g_autofree char *path = g_build_filename(root, group, file, NULL);
        g_autofree char *text = NULL;
        if (g_file_get_contents(path, &text, NULL, NULL) && g_ascii_isdigit(*text))
            min = MIN(min, g_ascii_strtoull(text, NULL, 10));
    }
    return min;
}

uint64_t fps_machine_memory_bytes(void)
{
    uint64_t min = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    g_autofree char *memberships = NULL;
    g_auto(GStrv) lines = g_strsplit(
        g_file_get_contents("/proc/self/cgroup", &memberships, NULL, NULL) ? memberships : "", "\n",
        -1);
    for (char **line = lines; *line != NULL; line++) {
        char *version_1 = strstr(*line, ":memory:");
        uint64_t limit = g_str_has_prefix(*line, "0::")
                             ? cgroup_limit("/sys/fs/cgroup", *line + strlen("0::"), "memory.max")
                         : version_1 != NULL
                             ? cgroup_limit("/sys/fs/cgroup/memory", version_1 + strlen(":memory:"),
                                            "memory.limit_in_bytes")
                             : UINT64_MAX;
        min = MIN(min, limit);
    }
    return min;
}

struct fps_disk fps_machine_disk(const char *path)
{
    g_autofree char *folder = g_canonicalize_filename(path, NULL);
    struct statvfs disk;
    while (statvfs(folder, &disk) != 0) {
        if (errno != ENOENT)
            return (struct fps_disk){0};
        g_autofree char *child = folder;
        folder = g_path_get_dirname(child);
    }
    return (struct fps_disk){disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize};
}
