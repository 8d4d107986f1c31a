#include "ctl/job/prepare.h"

#include "common/base/parallel.h"
#include "common/os/daemon.h"
#include "common/os/memory/heap.h"
#include "common/os/memory/heap_budget.h"
#include "common/os/memory/spill.h"
#include "ctl/job/cluster_info.h"
#include "ctl/job/output_dir.h"
#include "ctl/options.h"
#include "proto/rpc/blobs.h"

static bool put_remote(void *caller, GBytes *blob, struct fps_digest *digest, GError **error)
{
    return fps_blob_put(caller, blob, digest, error);
}

static GBytes *get_remote(void *caller, const struct fps_digest *digest, GError **error)
{
    return fps_blob_get(caller, digest, error);
}

/* The client holds one copy of the tables, since it makes the initial rows and writes the final
 * ones. It relies on its disk for that only with a cluster, whose servers may be larger. */
static struct fps_mem_budget client_mem_budget(void)
{
    return (struct fps_mem_budget){"this machine", fps_machine_memory_bytes(), .has_client = true};
}

fps_plan_builder *fps_remote_plan_builder(fps_ctl *ctl)
{
    fps_plan_builder *builder =
        fps_plan_builder_new((struct fps_blobs){put_remote, get_remote, &ctl->caller});
    builder->cluster_info = fps_ctl_cluster_info(ctl);
    builder->mem_budget = client_mem_budget();
    if (ctl->daemons != NULL && !ctl->options.slurm) {
        builder->mem_budget.memory_bytes = fps_machine_shared_memory_bytes();
        builder->mem_budget.has_servers = true;
        builder->mem_budget.workers = ctl->local_workers;
    } else if (ctl->server_memory_bytes > 0) {
        builder->mem_budget = fps_server_mem_budget(ctl->server_memory_bytes);
    }
    return builder;
}

static bool put_nowhere(G_GNUC_UNUSED void *self, GBytes *blob, struct fps_digest *digest,
                        G_GNUC_UNUSED GError **error)
{
    *digest = fps_digest_of_bytes(blob);
    return true;
}

fps_plan_builder *fps_dry_plan_builder(fps_ctl *ctl, const fps_job *job)
{
    fps_plan_builder *builder = job->input.dataset != NULL || job->pipeline != NULL
                                    ? fps_plan_builder_new_in_memory()
                                    : fps_plan_builder_new((struct fps_blobs){.put = put_nowhere});
    builder->cluster_info = fps_ctl_cluster_info(ctl);
    builder->mem_budget = client_mem_budget();
    return builder;
}

/* Without --memory, records get a quarter of the memory, and the heap its default budget. */
static struct fps_resources claim_resources(const fps_ctl *ctl, uint64_t wanted_bytes)
{
    const uint64_t thread_bytes = 8 << 20; /* for its blocks of text and records */
    const char *spill_dir = fps_spill_dir();
    if (ctl->options.state_dir != NULL && g_file_test(ctl->options.state_dir, G_FILE_TEST_IS_DIR))
        spill_dir = ctl->options.state_dir;
    fps_heap_set_spill_dir(spill_dir);
    uint64_t max_threads = fps_heap_budget_set(wanted_bytes) / thread_bytes + 1;
    return (struct fps_resources){(unsigned)MIN(fps_core_count(), max_threads),
                                  wanted_bytes > 0 ? wanted_bytes : fps_machine_memory_bytes() / 4,
                                  spill_dir};
}

bool fps_open_data(const fps_ctl *ctl, const fps_job *job, struct fps_data *data, GError **error)
{
    if (job->init != NULL && !fps_output_dir_check_format(job->init, error))
        return fps_fail_within(error, "init: ");
    uint64_t memory_mib = 0;
    return fps_option_count("memory", ctl->options.memory, 1, UINT32_MAX, &memory_mib, error) &&
           fps_job_open_data(job, claim_resources(ctl, memory_mib << 20), data, error);
}

bool fps_store_plan(fps_ctl *ctl, const struct fps_plan *plan, struct fps_digest *digest,
                    GError **error)
{
    g_autoptr(GBytes) blob = fps_plan_encode(plan);
    return fps_plan_check(plan, error) && fps_blob_put(&ctl->caller, blob, digest, error);
}

/* Returns false, with an empty plan, if the preparation is missing, incomplete or damaged. */
static bool load_preparation(fps_ctl *ctl, const struct fps_digest *digest, bool verify,
                             struct fps_plan *plan)
{
    bool complete = false;
    if (fps_digest_is_set(digest) && fps_blob_get_plan(&ctl->caller, digest, plan, NULL)) {
        struct fps_blob_query query = fps_plan_blobs(plan);
        query.verify = verify;
        fps_blobs_present(&ctl->caller, &query, &complete, NULL);
        fps_list_clear(query.digests);
    }
    if (!complete)
        fps_plan_clear(plan);
    return complete;
}

bool fps_preparation_verify(fps_ctl *ctl, const struct fps_digest *digest)
{
    struct fps_plan plan = {0};
    bool valid = load_preparation(ctl, digest, true, &plan);
    fps_plan_clear(&plan);
    return valid;
}

bool fps_prepare(fps_ctl *ctl, const fps_job *job, const struct fps_data *data,
                 fps_plan_builder *builder, struct fps_digest *trusted, GError **error)
{
    if (job->input.dataset != NULL)
        return job->app->prepare(job, data, builder, error) &&
               fps_data_check_unchanged(data, error);
    struct fps_ref ref = {0};
    if (!fps_job_preparation_key(job, data, &ref.key, error))
        return false;
    struct fps_ref found = {0};
    if (!fps_call(&ctl->caller, FPS_STORE_GET_REF, &ref, &found, FPS_BULK_MS, error))
        return false;
    if (load_preparation(ctl, &found.digest, trusted == NULL, &builder->plan)) {
        if (trusted != NULL)
            *trusted = found.digest;
        return true;
    }
    return job->app->prepare(job, data, builder, error) && fps_data_check_unchanged(data, error) &&
           fps_store_plan(ctl, &builder->plan, &ref.digest, error) &&
           fps_call(&ctl->caller, FPS_STORE_SET_REF, &ref, NULL, FPS_BULK_MS, error);
}
