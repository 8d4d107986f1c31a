#include "common/base/list.h"

void *fps_list_new(size_t count, size_t item_bytes)
{
    size_t capacity = 1;
    while (capacity < count)
        capacity *= 2;
    return g_malloc0_n(capacity, item_bytes);
}

void *fps_list_grow(void *items, size_t count, size_t item_bytes)
{
    if ((count & (count - 1)) == 0)
        items = g_realloc_n(items, MAX(count * 2, 1), item_bytes);
    memset((char *)items + count * item_bytes, 0, item_bytes);
    return items;
}
