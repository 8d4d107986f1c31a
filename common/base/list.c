#include "common/base/list.h"

static size_t capacity_for(size_t count)
{
    return count <= 1 ? 1 : (size_t)1 << g_bit_storage(count - 1);
}

void *fps_list_new(size_t count, size_t item_bytes)
{
    return g_malloc0_n(capacity_for(count), item_bytes);
}

void *fps_list_grow(void *items, size_t count, size_t more, size_t item_bytes)
{
    if (count == 0 || count + more > capacity_for(count))
        items = g_realloc_n(items, capacity_for(count + more), item_bytes);
    memset((char *)items + count * item_bytes, 0, more * item_bytes);
    return items;
}
