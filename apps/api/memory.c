#include "apps/api/memory.h"

struct fps_memory_range fps_worker_memory(G_GNUC_UNUSED const fps_job *job,
                                          const struct fps_plan *plan,
                                          G_GNUC_UNUSED unsigned threads)
{
    struct fps_mem_budget copies = {.table_copies = 2, .state_copies = 2};
    uint64_t max_bytes = fps_plan_memory_bytes(plan, &copies) + (16 << 20);
    return (struct fps_memory_range){max_bytes / 4, max_bytes};
}

uint64_t fps_servers_memory_bytes(G_GNUC_UNUSED const fps_job *job, const struct fps_plan *plan,
                                  G_GNUC_UNUSED unsigned threads)
{
    struct fps_mem_budget copies = fps_server_mem_budget(0);
    return fps_plan_memory_bytes(plan, &copies);
}
