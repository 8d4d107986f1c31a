#include "proto/tls/openssl.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

/* The names are the same for all of OpenSSL 3, so a process that has a copy already keeps it. */
#define LIBSSL "libssl.so." G_STRINGIFY(OPENSSL_SHLIB_VERSION)
#define LIBCRYPTO "libcrypto.so." G_STRINGIFY(OPENSSL_SHLIB_VERSION)

enum {
    EXIT_POLL_US = 100
};

struct fps_openssl fps_openssl;

static struct fps_openssl_use {
    _Atomic unsigned count;
    _Atomic bool exiting;
    pid_t process;
} uses;

fps_openssl_use *fps_openssl_begin(void)
{
    uses.count++;
    if (!uses.exiting)
        return &uses;
    uses.count--;
    return NULL;
}

void fps_openssl_end(fps_openssl_use *use)
{
    use->count--;
}

/* A forked child has the count, but not the threads that would lower it. */
static void await_uses(void)
{
    uses.exiting = true;
    while (uses.count > 0 && uses.process == getpid())
        g_usleep(EXIT_POLL_US);
}

static bool find_functions(void *library)
{
    bool found = true;
#define FIND(name) found = found && (fps_openssl.name = dlsym(library, #name)) != NULL;
    FPS_OPENSSL_FUNCTIONS(FIND)
    return found;
}

/* Only the first user of OpenSSL can turn off its exit handler. Ours is registered later, so it
 * runs earlier. */
static bool load(GError **error)
{
    bool is_shared = dlopen(LIBCRYPTO, RTLD_LAZY | RTLD_NOLOAD) != NULL;
    void *library = dlopen(LIBSSL, RTLD_LAZY | RTLD_LOCAL);
    if (library == NULL || !find_functions(library))
        return fps_fail(error, FPS_FAILED, "cannot load OpenSSL, which TLS needs: %s", dlerror());
    if (!fps_openssl.OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, NULL))
        return fps_fail(error, FPS_FAILED, "cannot start OpenSSL: %s", fps_openssl_take_error());
    uses.process = getpid();
    if (is_shared)
        atexit(await_uses);
    return true;
}

bool fps_openssl_load(GError **error)
{
    static GMutex lock;
    static bool loaded;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    return loaded = loaded || load(error);
}

const char *fps_openssl_take_error(void)
{
    const char *reason = fps_openssl.ERR_reason_error_string(fps_openssl.ERR_peek_error());
    fps_openssl.ERR_clear_error();
    return reason != NULL ? reason : "no reason given";
}

void fps_openssl_must(bool succeeded)
{
    if (!succeeded)
        g_error("OpenSSL: %s", fps_openssl_take_error());
}
