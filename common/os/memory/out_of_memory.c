#include "common/os/memory/out_of_memory.h"

#include "common/os/machine.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    SMALL_STACK_BYTES = 1 << 20,
    /* With less address space than this left, a crash is put down to a failed allocation. */
    PROBE_BYTES = 2 * SMALL_STACK_BYTES,
    CLEAN_UP_SECONDS = 5,
    MESSAGE_BYTES = 1024,
};

static char message[MESSAGE_BYTES];
static atomic_bool is_claimed, is_printed, uses_sigterm;

static void append_limit(unsigned resource, char option)
{
    struct rlimit limit;
    size_t used = strlen(message);
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
        snprintf(message + used, sizeof message - used,
                 "; ulimit -%c allows %" PRIu64 " MiB, so raise that or use fewer threads", option,
                 (uint64_t)limit.rlim_cur >> 20);
}

G_GNUC_PRINTF(1, 0)
static void print_message(const char *format, va_list args)
{
    size_t used = g_strlcpy(message, "out of memory: ", sizeof message);
    vsnprintf(message + used, sizeof message - used, format, args);
    append_limit(RLIMIT_AS, 'v');
    append_limit(RLIMIT_DATA, 'd');
    char line[2 * MESSAGE_BYTES];
    int size = snprintf(line, sizeof line, "%s%s: %s\n", isatty(STDERR_FILENO) ? "\r\033[K" : "",
                        program_invocation_short_name, message);
    G_GNUC_UNUSED ssize_t written = write(STDERR_FILENO, line, MIN((size_t)size, sizeof line - 1));
    is_printed = true;
}

void fps_out_of_memory(const char *format, ...)
{
    bool is_first = !atomic_exchange(&is_claimed, true);
    if (is_first) {
        va_list args;
        va_start(args, format);
        print_message(format, args);
        va_end(args);
    }
    if (is_first && uses_sigterm)
        kill(getpid(), SIGTERM);
    if (!is_first || uses_sigterm)
        g_usleep((gulong)CLEAN_UP_SECONDS * G_USEC_PER_SEC);
    _exit(EXIT_FAILURE);
}

const char *fps_out_of_memory_message(void)
{
    return is_printed ? message : NULL;
}

void fps_out_of_memory_use_sigterm(void)
{
    uses_sigterm = true;
}

/* nng reports a thread that it cannot start as a lack of memory. */
static void on_glib_error(const char *domain, GLogLevelFlags level, const char *text, void *data)
{
    const char *allocation = strstr(text, "failed to allocate ");
    if (allocation != NULL)
        fps_out_of_memory("cannot allocate %s", allocation + strlen("failed to allocate "));
    if (strstr(text, "creating thread") != NULL || strstr(text, "nng: Out of memory") != NULL)
        fps_out_of_memory("cannot start a thread, for want of memory or at the limit on processes "
                          "(ulimit -u, or the cgroup's pids.max)");
    g_log_default_handler(domain, level, text, data);
}

/* When even a small allocation fails, GLib cannot format its error and aborts, and other libraries
 * abort or use the null pointer. */
static void on_crash(int number)
{
    if (mmap(NULL, PROBE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
        MAP_FAILED)
        fps_out_of_memory("no address space is left");
    raise(number);
}

static void fit_address_space(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SMALL_STACK_BYTES);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
    mallopt(M_ARENA_MAX, 1);
    struct sigaction action = {.sa_handler = on_crash, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGABRT, &action, NULL);
    sigaction(SIGSEGV, &action, NULL);
}

void fps_out_of_memory_start(void)
{
    g_log_set_handler("GLib", G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL, on_glib_error, NULL);
    g_log_set_handler(NULL, G_LOG_LEVEL_ERROR | G_LOG_FLAG_FATAL, on_glib_error, NULL);
    /* Jansson would return NULL, and a document would silently lack a part. */
    json_set_alloc_funcs(g_malloc, g_free);
    if (fps_machine_address_space_bytes() != UINT64_MAX)
        fit_address_space();
}
