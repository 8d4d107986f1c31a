/* One job at one replica: its tree, and the sitting that is to decide the next height. It uses its
 * folder and the clock, but no network. One thread at a time.
 *
 *     council.c  opening, and the move from one height to the next
 *     sitting.c  proposing, judging and signing, for the accord
 *     gossip.c   what is said, asked and told
 *     wants.c    the blobs that it has, and those that it is after */
#pragma once

#include "server/federation/accord.h"
#include "server/federation/ledger.h"
#include "server/federation/pool.h"

/* A decision that has been proposed. */
struct fps_motion {
    struct fps_digest digest;
    fps_decision *decision; /* NULL if it is malformed */
    enum fps_opinion validity;
    bool is_saved, is_rebuked;
};

struct fps_want {
    struct fps_digest digest;
    size_t peer, most_bytes;
    int64_t due_us;
    struct fps_seal seal; /* of a statement that the peer has told of; otherwise of kind 0 */
};

/* How far we have read a peer's log. */
struct fps_bookmark {
    uint64_t sitting, cursor;
    bool rewinds;
};

typedef struct fps_council {
    const fps_party *party;
    fps_tree *tree;
    fps_ledger *ledger;
    fps_logbook
        *votes;      /* what we have signed at this height, and what led us to; NULL at the end */
    GError *trouble; /* the disk has failed, so it signs nothing more */
    struct fps_seal cancel;
    int64_t drafting_us; /* how long it takes to draw up a decision */

    /* Of the open height: */
    uint64_t sitting;
    struct fps_pool pool;
    struct fps_accord accord;
    size_t saved;  /* of the accord's log */
    fps_seals log; /* all that peers are told of, in the order in which it came */
    struct fps_bookmark bookmarks[FPS_MOST_REPLICAS];
    FPS_LIST(struct fps_motion) motions;
    FPS_LIST(struct fps_want) wants;
    GHashTable *blobs, *older_blobs; /* by digest; the latter are of the height before */
} fps_council;

/* With a `charter`, it starts the job unless the folder has it. */
fps_council *fps_council_open(const fps_party *party, const char *folder, GBytes *charter,
                              GError **error);
void fps_council_free(fps_council *council);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_council, fps_council_free)

/* Call after anything has come in. Returns when to call again at the latest, or INT64_MAX. */
int64_t fps_council_advance(fps_council *council);

/* Takes a ruling, our own or a peer's. False unless that has moved it on. */
bool fps_council_adopt(fps_council *council, GBytes *ruling);

/* Takes `error`, and returns false. */
bool fps_council_break_down(fps_council *council, GError *error);

/* sitting.c */

struct fps_accord_host fps_council_host(fps_council *council);

/* Takes back what was signed before a restart. */
bool fps_council_recall(fps_council *council, GError **error);

/* gossip.c */

bool fps_council_take(fps_council *council, size_t member, const struct fps_saying *saying,
                      GError **error);

/* Puts the statement of an accepted seal into the pool, if its subject is at hand. */
bool fps_council_pool(fps_council *council, const struct fps_seal *seal);

/* Whether an inquiry should be answered now. It also marks a site as present. */
bool fps_council_has_news(fps_council *council, size_t member, const struct fps_inquiry *inquiry);
void fps_council_tell(fps_council *council, size_t member, const struct fps_inquiry *inquiry,
                      struct fps_tidings *tidings);

struct fps_inquiry fps_council_ask(fps_council *council, size_t peer);

/* Says whether any of it was new. */
bool fps_council_hear(fps_council *council, size_t peer, const struct fps_tidings *tidings);

/* wants.c */

GHashTable *fps_blob_table_new(void);

/* The council keeps it, at least until it next moves on. NULL if it has none. */
GBytes *fps_council_blob(fps_council *council, const struct fps_digest *digest);
void fps_council_keep(fps_council *council, const struct fps_digest *digest, GBytes *blob);

/* As fps_council_blob, and it goes after one that it lacks. */
GBytes *fps_council_need(fps_council *council, const struct fps_digest *digest, size_t most_bytes);

/* Has a statement fetched from the peer that told of it, unless its site delivers it first. */
void fps_council_expect(fps_council *council, size_t peer, const struct fps_seal *seal);

/* What to fetch from this peer soonest, or NULL. It holds until the council is next called. */
const struct fps_want *fps_council_next_want(fps_council *council, size_t peer);

/* The outcome of that: `blob` has the right digest, or is NULL. */
void fps_council_fetched(fps_council *council, const struct fps_want *want, GBytes *blob);
