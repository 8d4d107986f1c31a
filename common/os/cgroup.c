#include "common/os/cgroup.h"

#include "common/os/kernel_file.h"

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

/* cgroup v1 shows "no limit" as a number near 2^63. */
#define MAX_LIMIT_BYTES (UINT64_C(1) << 62)

struct group {
    char folder[PATH_MAX];
    bool unified; /* cgroup v2 */
    const struct fps_cgroups *cgroups;
};

typedef uint64_t measure_fn(const struct group *group);

static const char *read_file(const struct group *group, const char *name,
                             struct fps_kernel_file *file)
{
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/%s", group->folder, name);
    return fps_kernel_file_read(file, path);
}

static uint64_t read_limit(const struct group *group, const char *name)
{
    struct fps_kernel_file file;
    return fps_kernel_file_number(read_file(group, name, &file), "", UINT64_MAX);
}

static uint64_t memory_limit(const struct group *group)
{
    uint64_t max = read_limit(group, group->unified ? "memory.max" : "memory.limit_in_bytes");
    uint64_t high = group->unified ? read_limit(group, "memory.high") : UINT64_MAX;
    if (MIN(max, high) >= MAX_LIMIT_BYTES)
        return UINT64_MAX;
    if (group->cgroups->on_memory_limit != NULL)
        group->cgroups->on_memory_limit(group->cgroups->self, group->folder, MIN(max, high));
    return MIN(max, high);
}

static uint64_t free_memory(const struct group *group)
{
    uint64_t limit = memory_limit(group);
    if (limit == UINT64_MAX)
        return limit;
    struct fps_kernel_file file;
    const char *stat = read_file(group, "memory.stat", &file);
    uint64_t used = fps_kernel_file_number(stat, group->unified ? "anon " : "total_rss ", 0) +
                    fps_kernel_file_number(stat, group->unified ? "shmem " : "total_shmem ", 0);
    return limit - MIN(used, limit);
}

/* Under v2, cpu.max holds the quota and the period. */
static uint64_t cores(const struct group *group)
{
    struct fps_kernel_file file;
    const char *text = read_file(group, group->unified ? "cpu.max" : "cpu.cfs_quota_us", &file);
    uint64_t quota_us = fps_kernel_file_number(text, "", 0);
    uint64_t period_us = group->unified ? fps_kernel_file_number(text + strcspn(text, " "), "", 0)
                                        : read_limit(group, "cpu.cfs_period_us");
    return quota_us > 0 && period_us > 0 ? (quota_us - 1) / period_us + 1 : UINT64_MAX;
}

/* A container may see its own cgroup mounted as the root, under the host's name for it. The folders
 * below the root are then missing, and have no limit. */
static uint64_t min_over_ancestors(const struct fps_cgroups *cgroups, const char *hierarchy,
                                   const char *path, measure_fn *measure)
{
    const char *root = cgroups->root;
    struct group group = {.unified = *hierarchy == '\0', cgroups};
    snprintf(group.folder, sizeof group.folder, "%s/%s%s", root, hierarchy, path);
    char *below_root = group.folder + strlen(root) + 1 + strlen(hierarchy);
    uint64_t min = measure(&group);
    for (char *slash; (slash = strrchr(below_root, '/')) != NULL;) {
        *slash = '\0';
        uint64_t value = measure(&group);
        min = MIN(min, value);
    }
    return min;
}

static bool lists(char *controllers, const char *wanted)
{
    for (const char *name; (name = strsep(&controllers, ",")) != NULL;)
        if (strcmp(name, wanted) == 0)
            return true;
    return false;
}

/* Memberships read ID:CONTROLLERS:PATH, with no controllers under v2. */
static uint64_t min_over_cgroups(struct fps_cgroups cgroups, const char *controller,
                                 measure_fn *measure)
{
    struct fps_kernel_file file;
    char *rest = fps_kernel_file_read(&file, cgroups.memberships);
    uint64_t min = UINT64_MAX;
    for (char *line; (line = strsep(&rest, "\n")) != NULL;) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (line == NULL || (*controllers != '\0' && !lists(controllers, controller)))
            continue;
        uint64_t value =
            min_over_ancestors(&cgroups, *controllers != '\0' ? controller : "", line, measure);
        min = MIN(min, value);
    }
    return min;
}

uint64_t fps_cgroup_memory_bytes(struct fps_cgroups cgroups)
{
    return min_over_cgroups(cgroups, "memory", memory_limit);
}

uint64_t fps_cgroup_free_memory_bytes(struct fps_cgroups cgroups)
{
    return min_over_cgroups(cgroups, "memory", free_memory);
}

uint64_t fps_cgroup_cores(struct fps_cgroups cgroups)
{
    return min_over_cgroups(cgroups, "cpu", cores);
}
