#include "ctl/ui/interrupt.h"

#include "ctl/ui/print.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    MAX_CLEANUPS = 16,
    EXIT_INTERRUPTED = 130,
};

/* Global, because signals belong to the whole process. */
static struct {
    sigset_t signals;
    GMutex lock;
    struct {
        fps_cleanup_fn *run;
        void *data;
    } cleanups[MAX_CLEANUPS];
    size_t count;
    atomic_int diversion; /* a descriptor, or 0 */
} registry;

static void *await_interrupt(G_GNUC_UNUSED void *data)
{
    for (int diversion = -1; diversion != 0;) {
        if (sigwaitinfo(&registry.signals, NULL) >= 0 &&
            (diversion = atomic_exchange(&registry.diversion, 0)) != 0)
            eventfd_write(diversion, 1);
    }
    g_mutex_lock(&registry.lock);
    fps_print_progress_end();
    for (size_t i = registry.count; i-- > 0;)
        registry.cleanups[i].run(registry.cleanups[i].data);
    _exit(EXIT_INTERRUPTED);
}

void fps_interrupt_start(void)
{
    sigemptyset(&registry.signals);
    sigaddset(&registry.signals, SIGINT);
    sigaddset(&registry.signals, SIGTERM);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* as under nohup */
        sigaddset(&registry.signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &registry.signals, NULL);
    g_thread_unref(g_thread_new("interrupt", await_interrupt, NULL));
}

void fps_interrupt_add(fps_cleanup_fn *cleanup, void *data)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry.lock);
    g_assert(registry.count < MAX_CLEANUPS);
    registry.cleanups[registry.count].run = cleanup;
    registry.cleanups[registry.count++].data = data;
}

void fps_interrupt_remove(void *data)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&registry.lock);
    size_t kept = 0;
    for (size_t i = 0; i < registry.count; i++)
        if (registry.cleanups[i].data != data)
            registry.cleanups[kept++] = registry.cleanups[i];
    registry.count = kept;
}

void fps_interrupt_defer(void)
{
    g_mutex_lock(&registry.lock);
}

void fps_interrupt_allow(void)
{
    g_mutex_unlock(&registry.lock);
}

int fps_interrupt_divert(void)
{
    int fd = eventfd(0, EFD_CLOEXEC);
    registry.diversion = fd > 0 ? fd : 0;
    return fd;
}
