#include "apps/lib/blas_locking.h"

#include "common/base/yield.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

/* The pool's lock. This file's state is global, as the library's is. */

static GMutex pool_lock;
static void *(*unlocked_alloc)(int);
static void (*unlocked_free)(void *);

static void *locked_alloc(int position)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool_lock);
    return unlocked_alloc(position);
}

static void locked_free(void *buffer)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool_lock);
    unlocked_free(buffer);
}

/* The value of an entry of the library's dynamic section, or 0. */
static uintptr_t dynamic_value(const struct link_map *map, Elf64_Sxword tag)
{
    for (const ElfW(Dyn) *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* Some loaders have added the library's base address already. */
static void *address_in(const struct link_map *map, uintptr_t address)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): ELF gives addresses as integers */
    return (void *)(address < map->l_addr ? map->l_addr + address : address);
}

/* The table of a library that is bound as it loads may have been made read-only. */
static bool has_writable_plt(const struct link_map *map)
{
    return sizeof(void *) == sizeof(Elf64_Addr) && dynamic_value(map, DT_PLTREL) == DT_RELA &&
           (dynamic_value(map, DT_FLAGS) & DF_BIND_NOW) == 0 &&
           (dynamic_value(map, DT_FLAGS_1) & DF_1_NOW) == 0;
}

/* The pointer through which the library calls this function, or NULL. */
static void **find_plt_slot(const struct link_map *map, const char *name)
{
    const Elf64_Rela *relocations = address_in(map, dynamic_value(map, DT_JMPREL));
    const Elf64_Sym *symbols = address_in(map, dynamic_value(map, DT_SYMTAB));
    const char *names = address_in(map, dynamic_value(map, DT_STRTAB));
    size_t count = dynamic_value(map, DT_PLTRELSZ) / sizeof *relocations;
    for (size_t i = 0; i < count; i++)
        if (strcmp(names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name, name) == 0)
            return address_in(map, relocations[i].r_offset);
    return NULL;
}

bool fps_blas_lock_buffer_pool(void *library)
{
    struct link_map *map = NULL;
    if (dlinfo(library, RTLD_DI_LINKMAP, (void *)&map) != 0 || !has_writable_plt(map))
        return false;
    void **alloc_slot = find_plt_slot(map, "blas_memory_alloc");
    void **free_slot = find_plt_slot(map, "blas_memory_free");
    unlocked_alloc = dlsym(library, "blas_memory_alloc");
    unlocked_free = dlsym(library, "blas_memory_free");
    if (alloc_slot == NULL || free_slot == NULL || unlocked_alloc == NULL || unlocked_free == NULL)
        return false;
    *alloc_slot = locked_alloc;
    *free_slot = locked_free;
    return true;
}

/* The limit on calls. Each call holds a permit. A thread keeps to one permit while that is free, so
 * that threads share no cache line, as they would with a semaphore. */

static struct fps_blas unlimited;
static struct permit {
    _Alignas(64) GMutex lock;
} * permits;
static size_t permit_count;

static GMutex *take_permit(void)
{
    static _Thread_local size_t index;
    fps_yield();
    for (size_t tries = 0; tries < permit_count; tries++, index = (index + 1) % permit_count)
        if (g_mutex_trylock(&permits[index].lock))
            return &permits[index].lock;
    g_mutex_lock(&permits[index].lock);
    return &permits[index].lock;
}

#define DEFINE_LIMITED(name, parameters, arguments)                                                \
    static void limited_##name parameters                                                          \
    {                                                                                              \
        GMutex *permit = take_permit();                                                            \
        unlimited.name arguments;                                                                  \
        g_mutex_unlock(permit);                                                                    \
    }
FPS_BLAS_ROUTINES(DEFINE_LIMITED)

void fps_blas_limit_calls(struct fps_blas *blas, size_t max_calls)
{
    unlimited = *blas;
    permits = g_aligned_alloc0(max_calls, sizeof *permits, _Alignof(struct permit));
    permit_count = max_calls;
#define USE_LIMITED(name, parameters, arguments) blas->name = limited_##name;
    FPS_BLAS_ROUTINES(USE_LIMITED)
}
