/* A concurrent dictionary that interns the input's ids as 32-bit temporary ids. A temporary id
 * depends on thread timing, so it is only used while records are read. An id remap (id_remap.h)
 * then turns each into its canonical number.
 *
 * When its ids outgrow a third of the memory, the dictionary starts a new *run*: it stops searching
 * those that it has, so they can stay on disk. An id then has a temporary id in each run that saw
 * it, and the remap gives them all one number. */
#pragma once

#include "common/base/sizes.h"
#include "common/input/ids/ids.h"
#include "common/input/text/field.h"

enum {
    /* A plain number below this is a numeric id: it is its own temporary id, and costs one bit. */
    FPS_NUMERIC_ID_LIMIT = FPS_SIZE(1 << 26, 1 << 12),
    FPS_LOOKUP_BATCH = FPS_SIZE(256, 16),
};

typedef struct fps_dictionary fps_dictionary;

fps_dictionary *fps_dictionary_new(void);
/* As above, with runs of about this size in memory. */
fps_dictionary *fps_dictionary_new_with_runs(uint64_t run_bytes);
void fps_dictionary_free(fps_dictionary *dictionary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_dictionary, fps_dictionary_free)

/* While this stays the same, equal ids get equal temporary ids. Any thread. */
uint32_t fps_dictionary_run(const fps_dictionary *dictionary);

/* A bitmap of the numeric ids that one thread has seen. A shared bitmap would bounce cache lines
 * between cores. */
struct fps_numeric_ids {
    uint32_t bound; /* no id in the set is higher */
    uint64_t *seen; /* reaches `bound` */
    size_t words;
};

/* One thread's lookups. They are batched, so that their cache misses overlap. */
struct fps_lookups {
    fps_dictionary *dictionary;
    struct fps_numeric_ids *numeric;
    uint32_t discarded; /* receives a temporary id that nobody needs */
    size_t unmarked_count;
    uint32_t unmarked[FPS_LOOKUP_BATCH]; /* numeric ids not yet marked in `numeric` */
    size_t count;
    struct fps_lookup {
        struct fps_field id;
        uint32_t *temp_id;
    } pending[FPS_LOOKUP_BATCH];
};

/* Call before the threads start. */
void fps_lookups_start(struct fps_lookups *lookups, fps_dictionary *dictionary);
void fps_lookups_flush(struct fps_lookups *lookups);

/* Whether the digits that start at `text` and have this value are a numeric id. */
static inline bool fps_is_numeric_id(const char *text, size_t size, uint32_t value)
{
    return value < FPS_NUMERIC_ID_LIMIT && (text[0] != '0' || size == 1);
}

/* Records numeric ids that the caller parsed itself. */
void fps_lookups_mark(struct fps_lookups *lookups, const uint32_t *temp_ids, size_t count);

/* Sets `*temp_id`, at the latest in the next flush. It and the padded `id` must stay in place until
 * then. */
static inline void fps_lookups_add(struct fps_lookups *lookups, struct fps_field id,
                                   uint32_t *temp_id)
{
    uint32_t value = 0;
    if (fps_field_digits(id, &value) && fps_is_numeric_id(id.text, id.size, value)) {
        *temp_id = lookups->unmarked[lookups->unmarked_count++] = value;
    } else {
        lookups->pending[lookups->count++] = (struct fps_lookup){id, temp_id};
    }
    if (lookups->unmarked_count + lookups->count == FPS_LOOKUP_BATCH)
        fps_lookups_flush(lookups);
}

/* An id that is not numeric. */
struct fps_dictionary_entry {
    uint32_t index; /* its temporary id, less FPS_NUMERIC_ID_LIMIT */
    uint32_t size;
    char text[];
};

static inline size_t fps_dictionary_entry_bytes(size_t id_bytes)
{
    return sizeof(struct fps_dictionary_entry) + (id_bytes + 3) / 4 * 4;
}

static inline struct fps_field fps_dictionary_entry_id(const struct fps_dictionary_entry *entry)
{
    return (struct fps_field){entry->text, entry->size};
}

/* All ids that were looked up. Valid as long as the dictionary is. */
struct fps_temp_ids {
    const struct fps_numeric_ids *numeric;
    const struct fps_dictionary_entry **entries; /* by index */
    uint32_t entry_count;
    const uint32_t *run_starts; /* the first index of each run, and then `entry_count` */
    size_t run_count;
};

/* Ends the lookups, which must all be flushed. */
struct fps_temp_ids fps_dictionary_close(fps_dictionary *dictionary);
