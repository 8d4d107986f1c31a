/* The inside of a portion (one server's partition of a named table): its staged pushes, its memory
 * quota, and the receipts that deduplicate pushes. */
#pragma once

#include "server/table/named/portion.h"
#include "server/table/named/push.h"

#include <pthread.h>

struct fps_portion {
    uint64_t run;
    pthread_rwlock_t lock; /* of all that follows, but for the spec */
    struct fps_rowset set;
    bool sealed;
    uint64_t clock; /* of the last round that ended */

    uint64_t max_rows, reserved_rows;
    struct fps_allowance *allowance;
    uint64_t held_bytes;    /* by staged pushes */
    uint64_t charged_bytes; /* to the allowance */

    GHashTable *staged;  /* by name */
    GHashTable *senders; /* the links of `receipts`, by sender */
    GQueue receipts;     /* the one that was used last is first */
};

/* portion.c */

/* Brings the allowance up to date, or fails if it would be overdrawn. */
bool fps_portion_charge(fps_portion *portion, GError **error);

/* staging.c */

void fps_staging_open(fps_portion *portion);
void fps_staging_close(fps_portion *portion);

/* Takes `part`, which the call describes. */
bool fps_staging_take(fps_portion *portion, const struct fps_rows_call *call,
                      struct fps_push_part part, GError **error);
bool fps_staging_settle(fps_portion *portion, const struct fps_push_commit *verdict,
                        GError **error);
bool fps_staging_end_round(fps_portion *portion, const struct fps_round_end *end, GError **error);

/* receipts.c */

void fps_receipts_open(fps_portion *portion);
void fps_receipts_close(fps_portion *portion);

/* Whether this part of a push, or a later push of its sender, has been applied. */
bool fps_receipts_cover(fps_portion *portion, struct fps_push_name name, uint64_t part);
void fps_receipts_note(fps_portion *portion, struct fps_push_name name, uint64_t part);

/* For a push that a round is to take. False if one has. */
bool fps_receipts_note_taken(fps_portion *portion, struct fps_push_name name);
void fps_receipts_list(const fps_portion *portion, struct fps_portion_snapshot *view);
