#include "server/cluster/memory_ledger.h"

#include "common/base/list.h"

#define MAX_BYTES (UINT64_C(1) << 50) /* so that no sum overflows */

struct account {
    uint64_t id, reserved_bytes;
    uint64_t daemons[FPS_ONE_DAEMON + 1];
};

struct reservation {
    struct account *account;
    uint64_t size_bytes;
};

struct fps_ledger {
    GHashTable *accounts; /* by id */
    FPS_LIST(struct reservation) reservations;
};

#define EACH_LIMIT(limit, limits)                                                                  \
    for (const struct fps_memory_limit *(limit) = (limits)->at;                                    \
         (limit) < (limits)->at + FPS_MAX_MEMORY_LIMITS && (limit)->id != 0; (limit)++)

fps_ledger *fps_ledger_new(void)
{
    fps_ledger *ledger = g_new0(fps_ledger, 1);
    ledger->accounts = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    return ledger;
}

void fps_ledger_free(fps_ledger *ledger)
{
    g_hash_table_unref(ledger->accounts);
    fps_list_clear(ledger->reservations);
    g_free(ledger);
}

static struct account *account_of(const fps_ledger *ledger, const struct fps_memory_limit *limit)
{
    struct account *account = g_hash_table_lookup(ledger->accounts, &limit->id);
    if (account == NULL) {
        account = g_memdup2(&(struct account){.id = limit->id}, sizeof *account);
        g_hash_table_insert(ledger->accounts, &account->id, account);
    }
    return account;
}

void fps_ledger_add_daemon(fps_ledger *ledger, const struct fps_memory_limits *limits,
                           enum fps_daemon_kind kind, uint64_t idle_bytes)
{
    EACH_LIMIT(limit, limits)
    {
        struct account *account = account_of(ledger, limit);
        account->daemons[kind]++;
        account->reserved_bytes += idle_bytes;
    }
}

void fps_ledger_reserve(fps_ledger *ledger, const struct fps_memory_limits *limits,
                        uint64_t size_bytes)
{
    EACH_LIMIT(limit, limits)
    {
        struct reservation reservation = {account_of(ledger, limit), MIN(size_bytes, MAX_BYTES)};
        reservation.account->reserved_bytes += reservation.size_bytes;
        *fps_list_add(ledger->reservations) = reservation;
    }
}

size_t fps_ledger_mark(const fps_ledger *ledger)
{
    return ledger->reservations.count;
}

void fps_ledger_undo(fps_ledger *ledger, size_t mark)
{
    while (ledger->reservations.count > mark) {
        const struct reservation *last = &ledger->reservations.at[--ledger->reservations.count];
        last->account->reserved_bytes -= last->size_bytes;
    }
}

uint64_t fps_ledger_share(const fps_ledger *ledger, const struct fps_memory_limits *limits,
                          enum fps_daemon_kind kind)
{
    uint64_t share_bytes = MAX_BYTES;
    EACH_LIMIT(limit, limits)
    {
        const struct account *account = account_of(ledger, limit);
        uint64_t free_bytes = limit->size_bytes - MIN(account->reserved_bytes, limit->size_bytes);
        uint64_t parts = kind == FPS_ONE_DAEMON ? 1 : MAX(account->daemons[kind], 1);
        share_bytes = MIN(share_bytes, free_bytes / parts);
    }
    return share_bytes;
}
