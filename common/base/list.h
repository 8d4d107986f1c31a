/* A typed, growable array that lives inside its owner. All zeros is the empty list. */
#pragma once

#include <glib.h>
#include <string.h>

#define FPS_LIST(type)                                                                             \
    struct {                                                                                       \
        type *at;                                                                                  \
        size_t count;                                                                              \
    }

/* Append `n` zeroed items, or one, and yield the address of the first, which is valid until the
 * list next grows. */
#define fps_list_extend(list, n)                                                                   \
    ((list).at = fps_list_grow((list).at, (list).count, (n), sizeof(__typeof__(*(list).at))),      \
     (list).count += (n), &(list).at[(list).count - (n)])
#define fps_list_add(list) fps_list_extend(list, 1)

/* Puts `item` at `index`, and moves the later ones on. */
#define fps_list_insert(list, index, item)                                                         \
    ((void)fps_list_add(list),                                                                     \
     memmove((list).at + (index) + 1, (list).at + (index),                                         \
             ((list).count - 1 - (index)) * sizeof(__typeof__(*(list).at))),                       \
     (void)((list).at[index] = (item)))

/* Replaces the storage with `n` zeroed items. */
#define fps_list_reset(list, n)                                                                    \
    (g_free((list).at), (list).count = (n),                                                        \
     (list).at = fps_list_new((list).count, sizeof(__typeof__(*(list).at))))

/* Replaces the storage with a shallow copy of another list's. */
#define fps_list_copy(list, other)                                                                 \
    (fps_list_reset(list, (other).count),                                                          \
     (other).count > 0                                                                             \
         ? (void)memcpy((list).at, (other).at, (other).count * sizeof(__typeof__(*(list).at)))     \
         : (void)0)

/* Frees the storage, but nothing that the items own. */
#define fps_list_clear(list) (g_free((list).at), (list).at = NULL, (list).count = 0)

/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator */
#define FPS_EACH(item, list)                                                                       \
    for (__typeof__(*(list).at) *item = (list).at;                                                 \
         item != NULL && item < (list).at + (list).count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* For the macros above. The capacity is always the count rounded up to a power of two. */
void *fps_list_new(size_t count, size_t item_bytes);
void *fps_list_grow(void *items, size_t count, size_t more, size_t item_bytes)
    __attribute__((returns_nonnull));
