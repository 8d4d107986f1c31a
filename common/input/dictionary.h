/* Turns ids into numbers, on all threads at once. While records are read, an id gets a ticket,
 * which depends on timing. Closing the dictionary gives each ticket its canonical number. */
#pragma once

#include "common/input/field.h"
#include "common/input/ids.h"

enum {
    /* A plain number below this is its own ticket, and costs one bit. */
    FPS_OWN_TICKETS = 1 << 26,
    FPS_LOOKUP_BATCH = 256,
};

typedef struct fps_dictionary fps_dictionary;

fps_dictionary *fps_dictionary_new(void);
void fps_dictionary_free(fps_dictionary *dictionary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_dictionary, fps_dictionary_free)

/* One thread's lookups. They wait to be done together, so that their cache misses overlap. */
struct fps_lookups {
    fps_dictionary *dictionary;
    uint64_t *seen;     /* a bit for each own ticket, shared by all threads */
    uint32_t discarded; /* for a ticket that nobody needs */
    size_t count;
    struct fps_lookup {
        struct fps_field id;
        uint32_t *ticket;
    } waiting[FPS_LOOKUP_BATCH];
};

void fps_lookups_start(struct fps_lookups *lookups, fps_dictionary *dictionary);
void fps_lookups_flush(struct fps_lookups *lookups);

/* Sets `ticket` by the next flush. It and the padded `id` must stay in place until then. */
static inline void fps_lookups_add(struct fps_lookups *lookups, struct fps_field id,
                                   uint32_t *ticket)
{
    uint32_t value = 0;
    if (fps_field_digits(id, &value) && value < FPS_OWN_TICKETS &&
        (id.text[0] != '0' || id.size == 1)) {
        uint64_t *word = &lookups->seen[value / 64];
        uint64_t bit = UINT64_C(1) << value % 64;
        if ((__atomic_load_n(word, __ATOMIC_RELAXED) & bit) == 0)
            __atomic_fetch_or(word, bit, __ATOMIC_RELAXED);
        *ticket = value;
        return;
    }
    lookups->waiting[lookups->count++] = (struct fps_lookup){id, ticket};
    if (lookups->count == FPS_LOOKUP_BATCH)
        fps_lookups_flush(lookups);
}

/* The ids in canonical order, once all lookups are flushed. Fails past FPS_MOST_IDS. */
fps_ids *fps_dictionary_close(fps_dictionary *dictionary, GError **error);

/* After closing, turns `count` tickets, `stride` words apart, into numbers. Any thread. */
void fps_dictionary_redeem(const fps_dictionary *dictionary, uint32_t *tickets, size_t count,
                           size_t stride);
