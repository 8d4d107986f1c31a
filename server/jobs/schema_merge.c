#include "server/jobs/schema_merge.h"
#include "apps/api/site_data.h"
#include "server/users/blob_owners.h"

GArray *fps_site_profiles_of(const fps_run *run)
{
    GArray *profiles = fps_site_profiles_new();
    for (size_t i = 0; i < fps_run_worker_count(run); i++) {
        struct fps_run_worker_info worker = fps_run_worker(run, i);
        if (worker.present && worker.site != NULL)
            fps_site_profiles_add(profiles, worker.name,
                                  worker.site->profile != NULL ? g_bytes_ref(worker.site->profile)
                                                               : g_bytes_new(NULL, 0));
    }
    return profiles;
}

struct job_store {
    const fps_server *server;
    const struct fps_submission *job;
};

static bool put(void *self, GBytes *blob, struct fps_digest *digest, GError **error)
{
    const struct job_store *store = self;
    if (!fps_store_put(store->server->store, blob, digest, error))
        return false;
    fps_blob_owners_add_to_job(store->server->blob_owners, store->job, digest);
    return true;
}

static GBytes *get(void *self, const struct fps_digest *digest, GError **error)
{
    return fps_store_get(((const struct job_store *)self)->server->store, digest, error);
}

/* A robust rule keeps all updates on one server, each as it was pushed and again as floats. */
static struct fps_mem_budget mem_budget_for(const fps_server *server, const fps_job *job)
{
    struct fps_mem_budget budget = fps_server_mem_budget(server->job_memory_bytes);
    if (fps_aggregate_is_robust(&job->aggregate)) {
        budget.where = "one server, which aggregate needs for every site's update";
        budget.memory_bytes = server->memory_bytes;
    }
    return budget;
}

fps_submitted_job *fps_schema_merge(const fps_server *server, const fps_submitted_job *submitted,
                                    GArray *profiles, GError **error)
{
    struct job_store store = {server, &submitted->submission};
    g_autoptr(fps_plan_builder) builder =
        fps_plan_builder_new((struct fps_blobs){put, get, &store});
    builder->mem_budget = mem_budget_for(server, submitted->job);
    g_autoptr(GBytes) first = fps_plan_encode(&submitted->plan);
    if (!fps_plan_decode(first, &builder->plan, error) ||
        !fps_site_profiles_merge(profiles, submitted->job, builder, error) ||
        !fps_job_check_memory(submitted->job, &builder->plan, &builder->mem_budget, error))
        return NULL;
    g_autoptr(GBytes) whole = fps_plan_encode(&builder->plan);
    struct fps_digest digest;
    return put(&store, whole, &digest, error)
               ? fps_submitted_job_with_plan(submitted, server->store, &digest, error)
               : NULL;
}
