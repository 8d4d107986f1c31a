#include "worker/plugin/sandbox.h"

#include "worker/plugin/libraries.h"
#include "worker/plugin/syscall_filter.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Debian 12's headers end at version 2 of Landlock. */
struct ruleset_attributes {
    uint64_t handled_access_fs, handled_access_net, scoped;
};

enum {
    ABI_REFER = 2,
    ABI_TRUNCATE = 3,
    ABI_SCOPES = 6,
    ACCESS_TRUNCATE = 1 << 14,
    SCOPE_SIGNAL = 1 << 1,
};

enum rights {
    READ = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR | LANDLOCK_ACCESS_FS_EXECUTE,
    WRITE = READ | LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE | LANDLOCK_ACCESS_FS_MAKE_REG |
            LANDLOCK_ACCESS_FS_MAKE_DIR | LANDLOCK_ACCESS_FS_REMOVE_FILE |
            LANDLOCK_ACCESS_FS_REMOVE_DIR | LANDLOCK_ACCESS_FS_REFER,
    OF_FILES = LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE |
               LANDLOCK_ACCESS_FS_WRITE_FILE | ACCESS_TRUNCATE,
};

/* Not all of /usr: its local/etc, local/var and src may hold a daemon's secrets. */
static const char *const system_paths[] = {"/bin",
                                           "/sbin",
                                           "/lib",
                                           "/lib64",
                                           "/usr/bin",
                                           "/usr/sbin",
                                           "/usr/lib",
                                           "/usr/lib64",
                                           "/usr/libexec",
                                           "/usr/share",
                                           "/usr/local/bin",
                                           "/usr/local/lib",
                                           "/usr/local/lib64",
                                           "/usr/local/libexec",
                                           "/usr/local/share",
                                           FPS_LOADER_CACHE,
                                           "/etc/localtime",
                                           "/dev/random",
                                           "/dev/urandom",
                                           "/dev/zero",
                                           "/proc/cpuinfo",
                                           "/proc/meminfo",
                                           "/proc/self/exe",
                                           "/sys/devices/system/cpu",
                                           "/sys/devices/system/node",
                                           NULL};

struct ruleset {
    int fd;
    uint64_t handled; /* the rights that this kernel knows */
};

static bool open_ruleset(long abi, struct ruleset *ruleset, GError **error)
{
    uint64_t last = abi >= ABI_TRUNCATE ? ACCESS_TRUNCATE
                    : abi >= ABI_REFER  ? LANDLOCK_ACCESS_FS_REFER
                                        : LANDLOCK_ACCESS_FS_MAKE_SYM;
    struct ruleset_attributes attributes = {2 * last - 1,
                                            .scoped = abi >= ABI_SCOPES ? SCOPE_SIGNAL : 0};
    ruleset->handled = attributes.handled_access_fs;
    ruleset->fd = (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0);
    return ruleset->fd >= 0 || fps_fail_errno(error, FPS_FAILED, "cannot set up its sandbox");
}

/* A rule that cannot be added only leaves the sandbox stricter. */
static void allow_fd(const struct ruleset *ruleset, int fd, enum rights rights)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return;
    struct landlock_path_beneath_attr rule = {
        ruleset->handled & rights & (S_ISDIR(file.st_mode) ? UINT64_MAX : OF_FILES), fd};
    syscall(SYS_landlock_add_rule, ruleset->fd, LANDLOCK_RULE_PATH_BENEATH, &rule, 0);
}

static void allow_paths(const struct ruleset *ruleset, const char *const *paths, enum rights rights)
{
    for (; paths != NULL && *paths != NULL; paths++) {
        int fd = open(*paths, O_PATH | O_CLOEXEC);
        if (fd < 0)
            continue;
        allow_fd(ruleset, fd, rights);
        close(fd);
    }
}

/* The plug-in's folder is not allowed as a whole, because it may be one that also has tokens. */
static void add_rules(const struct ruleset *ruleset, const char *path,
                      const struct fps_plugin_access *access)
{
    g_auto(GStrv) libraries = fps_libraries_of(path);
    allow_paths(ruleset, (const char *const[]){path, NULL}, READ);
    allow_paths(ruleset, (const char *const *)libraries, READ);
    allow_paths(ruleset, system_paths, READ);
    allow_paths(ruleset, (const char *const *)access->readable, READ);
    allow_paths(ruleset, (const char *const *)access->writable, WRITE);
    allow_paths(ruleset, (const char *const[]){"/dev/null", g_getenv("TMPDIR"), NULL}, WRITE);
    /* This stays open. The kernel could otherwise make the folder anew, without its rule. */
    allow_fd(ruleset, open("/proc/self", O_PATH | O_CLOEXEC), READ);
}

/* Root keeps only the right to read past file modes, which Landlock bounds. A plug-in in a user's
 * private folder could not be loaded without that. */
static bool drop_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &header, held) != 0)
        return false;
    uint32_t kept = held[0].effective & CAP_TO_MASK(CAP_DAC_READ_SEARCH);
    struct __user_cap_data_struct left[_LINUX_CAPABILITY_U32S_3] = {{kept, kept, 0}};
    /* The systemd unit gives no capabilities, and denies capset. */
    return (held[0].permitted | held[1].permitted) == 0 || syscall(SYS_capset, &header, left) == 0;
}

bool fps_sandbox_enter(const char *path, const struct fps_plugin_access *access, GError **error)
{
    long abi = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (abi < 1)
        return fps_fail(error, FPS_FAILED,
                        "its sandbox needs Landlock, which this host does not offer (%s); enable "
                        "that, or trust plug-ins with the worker's rights by setting the worker's "
                        "plugin_sandbox or FLEXPS_PLUGIN_SANDBOX to off",
                        g_strerror(errno));
    struct ruleset ruleset;
    if (!open_ruleset(abi, &ruleset, error))
        return false;
    add_rules(&ruleset, path, access);
    bool ok = (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && drop_capabilities() &&
               syscall(SYS_landlock_restrict_self, ruleset.fd, 0) == 0) ||
              fps_fail_errno(error, FPS_FAILED, "cannot enter its sandbox");
    close(ruleset.fd);
    return ok && fps_syscall_filter_load(abi >= ABI_SCOPES, error);
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

/* Without links. Of a path that does not exist, the nearest folder above that does. */
static char *resolve(const char *path)
{
    g_autofree char *nearest = g_canonicalize_filename(path, NULL);
    char *real;
    while ((real = realpath(nearest, NULL)) == NULL && strrchr(nearest, '/') != nearest)
        *strrchr(nearest, '/') = '\0';
    return real != NULL ? real : g_strdup("/");
}

static bool is_within(const char *path, const char *allowed)
{
    g_autofree char *above = resolve(path);
    for (char *slash; (slash = strrchr(above, '/')) != NULL; *slash = '\0')
        if (is_same_file(above, allowed))
            return true;
    return is_same_file("/", allowed);
}

static bool check_outside(const char *path, const char *const *allowed, GError **error)
{
    for (; allowed != NULL && *allowed != NULL; allowed++)
        if (is_within(path, *allowed))
            return fps_fail(error, FPS_INVALID,
                            "plug-ins could read %s, since they may read %s; move it elsewhere",
                            path, *allowed);
    return true;
}

static bool check_exist(const char *key, char *const *paths, GError **error)
{
    for (; paths != NULL && *paths != NULL; paths++)
        if (access(*paths, F_OK) != 0)
            return fps_fail_errno(error, FPS_INVALID, "%s: %s", key, *paths);
    return true;
}

bool fps_sandbox_check(const struct fps_plugin_access *access, const char *const *private_paths,
                       size_t count, GError **error)
{
    if (access->sandbox == FPS_SANDBOX_OFF)
        return true;
    for (size_t i = 0; i < count; i++)
        if (private_paths[i] != NULL &&
            !(check_outside(private_paths[i], system_paths, error) &&
              check_outside(private_paths[i], (const char *const *)access->readable, error) &&
              check_outside(private_paths[i], (const char *const *)access->writable, error)))
            return false;
    return check_exist("plugin_read", access->readable, error) &&
           check_exist("plugin_write", access->writable, error);
}
