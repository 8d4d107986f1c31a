/* Shows ThreadSanitizer what goes on inside GLib, which is not built with it.
 *
 * GLib locks and counts references with futexes and atomics of its own, so ThreadSanitizer would
 * take all that they protect for a race. tests/races/run has the linker send our calls of each
 * function below to its wrapper, which declares the order that GLib does provide. */
#include <glib.h>
#include <nng/nng.h>
#include <sanitizer/tsan_interface.h>
#include <sys/mman.h>

/* NOLINTBEGIN(*-reserved-identifier,bugprone-macro-parentheses): linker names */
#define REAL(name) __real_##name
#define WRAP(result, name, ...)                                                                    \
    result __real_##name(__VA_ARGS__);                                                             \
    result __wrap_##name(__VA_ARGS__);                                                             \
    result __wrap_##name(__VA_ARGS__)

void __tsan_read1(void *address);
void __tsan_write1(void *address);
void __tsan_ignore_thread_begin(void);
void __tsan_ignore_thread_end(void);
/* NOLINTEND(*-reserved-identifier,bugprone-macro-parentheses) */

/* ThreadSanitizer does not see mremap, and would charge the new place with its earlier uses. */
WRAP(void *, mremap, void *memory, size_t old_bytes, size_t size_bytes, G_GNUC_UNUSED int flags)
{
    void *moved =
        mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (moved != MAP_FAILED) {
        memcpy(moved, memory, MIN(old_bytes, size_bytes));
        munmap(memory, old_bytes);
    }
    return moved;
}

/* Locks. Declared as such, they are also checked for being taken in one order. */

static void note_locked(GMutex *mutex)
{
    __tsan_mutex_pre_lock(mutex, 0);
    __tsan_mutex_post_lock(mutex, 0, 0);
}

static void note_unlocking(GMutex *mutex)
{
    __tsan_mutex_pre_unlock(mutex, 0);
    __tsan_mutex_post_unlock(mutex, 0);
}

WRAP(void, g_mutex_lock, GMutex *mutex)
{
    REAL(g_mutex_lock)(mutex);
    note_locked(mutex);
}

WRAP(gboolean, g_mutex_trylock, GMutex *mutex)
{
    gboolean locked = REAL(g_mutex_trylock)(mutex);
    if (locked) {
        __tsan_mutex_pre_lock(mutex, __tsan_mutex_try_lock);
        __tsan_mutex_post_lock(mutex, __tsan_mutex_try_lock, 0);
    }
    return locked;
}

WRAP(void, g_mutex_unlock, GMutex *mutex)
{
    note_unlocking(mutex);
    REAL(g_mutex_unlock)(mutex);
}

WRAP(void, g_cond_wait, GCond *cond, GMutex *mutex)
{
    note_unlocking(mutex);
    REAL(g_cond_wait)(cond, mutex);
    note_locked(mutex);
}

WRAP(gboolean, g_cond_wait_until, GCond *cond, GMutex *mutex, gint64 end_us)
{
    note_unlocking(mutex);
    gboolean signalled = REAL(g_cond_wait_until)(cond, mutex, end_us);
    note_locked(mutex);
    return signalled;
}

/* Thread pools. A task follows its push, and the pool's end follows its tasks. */

struct pool {
    GFunc run;
    void *owner;
};

static void run_task(void *task, void *data)
{
    __tsan_acquire(task);
    struct pool *pool = data;
    pool->run(task, pool->owner);
    __tsan_release(pool);
}

WRAP(GThreadPool *, g_thread_pool_new, GFunc run, void *owner, int threads, gboolean exclusive,
     GError **error)
{
    struct pool *pool = g_memdup2(&(struct pool){run, owner}, sizeof *pool);
    __tsan_ignore_thread_begin();
    GThreadPool *made = REAL(g_thread_pool_new)(run_task, pool, threads, exclusive, error);
    __tsan_ignore_thread_end();
    return made;
}

/* The queue's links are made here and freed by the pool's threads, under GLib's own lock. */
WRAP(gboolean, g_thread_pool_push, GThreadPool *threads, void *task, GError **error)
{
    __tsan_release(task);
    __tsan_ignore_thread_begin();
    gboolean ok = REAL(g_thread_pool_push)(threads, task, error);
    __tsan_ignore_thread_end();
    return ok;
}

WRAP(void, g_thread_pool_free, GThreadPool *threads, gboolean immediate, gboolean wait)
{
    g_assert(wait);
    __tsan_ignore_thread_begin();
    struct pool *pool = threads->user_data;
    REAL(g_thread_pool_free)(threads, immediate, wait);
    __tsan_ignore_thread_end();
    __tsan_acquire(pool);
    g_free(pool);
}

/* Queues between threads. Taking an item follows its push. */

WRAP(void, g_async_queue_push, GAsyncQueue *queue, void *item)
{
    __tsan_release(item);
    __tsan_ignore_thread_begin();
    REAL(g_async_queue_push)(queue, item);
    __tsan_ignore_thread_end();
}

WRAP(void *, g_async_queue_timeout_pop, GAsyncQueue *queue, guint64 timeout_us)
{
    __tsan_ignore_thread_begin();
    void *item = REAL(g_async_queue_timeout_pop)(queue, timeout_us);
    __tsan_ignore_thread_end();
    if (item != NULL)
        __tsan_acquire(item);
    return item;
}

/* Counted references. Whoever drops the last one follows all who dropped theirs. */

static _Thread_local GDestroyNotify clear_box;

static void clear_last(void *box)
{
    __tsan_acquire(box);
    if (clear_box != NULL)
        clear_box(box);
}

WRAP(void, g_atomic_rc_box_release_full, void *box, GDestroyNotify clear)
{
    __tsan_release(box);
    clear_box = clear;
    REAL(g_atomic_rc_box_release_full)(box, clear_last);
}

WRAP(void, g_atomic_rc_box_release, void *box)
{
    __wrap_g_atomic_rc_box_release_full(box, NULL);
}

/* GBytes does not reveal who drops the last reference. So a drop is declared and made in one step,
 * under a lock that ThreadSanitizer cannot see and that therefore hides no race from it. */
static GMutex dropping;
static _Thread_local unsigned drop_depth;

static void begin_drop(void *object)
{
    if (drop_depth++ == 0)
        REAL(g_mutex_lock)(&dropping);
    if (object != NULL) {
        __tsan_acquire(object);
        __tsan_release(object);
    }
}

static void end_drop(void)
{
    if (--drop_depth == 0)
        REAL(g_mutex_unlock)(&dropping);
}

WRAP(void, g_bytes_unref, GBytes *bytes)
{
    begin_drop(bytes);
    REAL(g_bytes_unref)(bytes);
    end_drop();
}

WRAP(void *, g_bytes_unref_to_data, GBytes *bytes, gsize *size_bytes)
{
    /* If the bytes are shared, GLib reads them between the declaration and the drop. */
    begin_drop(bytes);
    __tsan_ignore_thread_begin();
    void *data = REAL(g_bytes_unref_to_data)(bytes, size_bytes);
    __tsan_ignore_thread_end();
    end_drop();
    return data;
}

WRAP(void, g_byte_array_unref, GByteArray *array)
{
    begin_drop(array);
    REAL(g_byte_array_unref)(array);
    end_drop();
}

/* GLib's own view would drop the whole without passing through the wrapper. */
WRAP(GBytes *, g_bytes_new_from_bytes, GBytes *whole, gsize offset, gsize size_bytes)
{
    const void *data = size_bytes > 0 ? g_bytes_get_region(whole, 1, offset, size_bytes) : "";
    g_assert(data != NULL);
    return g_bytes_new_with_free_func(data, size_bytes, (GDestroyNotify)__wrap_g_bytes_unref,
                                      g_bytes_ref(whole));
}

/* What is made once and then shared. */

WRAP(gboolean, g_once_init_enter, volatile void *location)
{
    gboolean first = REAL(g_once_init_enter)(location);
    __tsan_acquire((void *)location);
    return first;
}

WRAP(void, g_once_init_leave, volatile void *location, gsize value)
{
    __tsan_release((void *)location);
    REAL(g_once_init_leave)(location, value);
}

/* GLib makes a global lock when the first GError is freed, so free one before any thread starts. */
__attribute__((constructor)) static void make_lock_of_errors(void)
{
    g_error_free(g_error_new_literal(G_FILE_ERROR, 0, ""));
}

/* These fill caches of GLib's, under its own locks. */
#define WRAP_CACHING(result, name, type)                                                           \
    WRAP(result, name, type key)                                                                   \
    {                                                                                              \
        __tsan_ignore_thread_begin();                                                              \
        result found = REAL(name)(key);                                                            \
        __tsan_ignore_thread_end();                                                                \
        return found;                                                                              \
    }

WRAP_CACHING(const char *, g_strerror, int)
WRAP_CACHING(const char *, g_intern_string, const char *)
WRAP_CACHING(GQuark, g_quark_from_static_string, const char *)

/* A dialer of nng's shares a count of references with its connections, and whichever is last
 * frees it. These calls touch no memory of ours. */
#define WRAP_DIALER(name)                                                                          \
    WRAP(void, name, nng_stream_dialer *dialer)                                                    \
    {                                                                                              \
        __tsan_ignore_thread_begin();                                                              \
        REAL(name)(dialer);                                                                        \
        __tsan_ignore_thread_end();                                                                \
    }

WRAP_DIALER(nng_stream_dialer_close)
WRAP_DIALER(nng_stream_dialer_free)

/* Hash tables have no lock, and a race within one would go unseen. */

WRAP(void *, g_hash_table_lookup, GHashTable *table, const void *key)
{
    __tsan_read1(table);
    return REAL(g_hash_table_lookup)(table, key);
}

WRAP(gboolean, g_hash_table_insert, GHashTable *table, void *key, void *value)
{
    __tsan_write1(table);
    return REAL(g_hash_table_insert)(table, key, value);
}

WRAP(gboolean, g_hash_table_add, GHashTable *table, void *key)
{
    __tsan_write1(table);
    return REAL(g_hash_table_add)(table, key);
}

WRAP(gboolean, g_hash_table_remove, GHashTable *table, const void *key)
{
    __tsan_write1(table);
    return REAL(g_hash_table_remove)(table, key);
}
