#include "ctl/federation/client.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "ctl/federation/job_list.h"
#include "ctl/federation/output.h"
#include "ctl/federation/submit.h"
#include "ctl/options.h"
#include "proto/federation/follower.h"

enum {
    POLL_MS = 50,
    CONNECT_TIMEOUT_MS = 3000,
    RETRY_TIMEOUT_MS = 20000, /* while no replica can be reached */
    FETCH_TRIES = 8,
};

struct fps_federation_client {
    fps_local_member *local_member;
    fps_follower *follower; /* of one job, or NULL */
    fps_job *job;
    struct fps_job_id id;
    int64_t reached_us;
};

bool fps_federation_client_open(fps_ctl *ctl, GError **error)
{
    const struct fps_options *options = &ctl->options;
    const char *other = options->server != NULL       ? "server"
                        : options->token_file != NULL ? "token-file"
                        : options->state_dir != NULL  ? "state-dir"
                        : options->local              ? "local"
                        : options->slurm              ? "slurm"
                                                      : NULL;
    if (other != NULL)
        return fps_fail(error, FPS_INVALID,
                        "--members names the replicas of a federation, so it cannot go with --%s",
                        other);
    fps_local_member *local_member =
        fps_local_member_load((struct fps_local_member_files){options->members, options->key,
                                                              fps_ctl_target(ctl).tls_dir},
                              FPS_MEMBER_ROLES, error);
    if (local_member != NULL)
        ctl->federation = g_memdup2(&(struct fps_federation_client){.local_member = local_member},
                                    sizeof *ctl->federation);
    return local_member != NULL;
}

static void stop_following(struct fps_federation_client *client)
{
    g_clear_pointer(&client->follower, fps_follower_free);
    g_clear_pointer(&client->job, fps_job_free);
}

void fps_federation_client_close(struct fps_federation_client *client)
{
    stop_following(client);
    fps_local_member_free(client->local_member);
    g_free(client);
}

static bool fail_unreachable(const struct fps_federation_client *client,
                             const struct fps_follower_status *progress, GError **error)
{
    g_autoptr(GError) last_error = fps_follower_last_error(client->follower);
    enum fps_status status = last_error != NULL ? fps_error_status(last_error) : FPS_UNREACHABLE;
    if (status != FPS_UNREACHABLE)
        return fps_fail(error, status, "a replica refuses: %s", last_error->message);
    return fps_fail(error, status, "only %zu of %zu replicas answer%s%s", progress->reached,
                    fps_local_member_replicas(client->local_member), last_error != NULL ? ": " : "",
                    last_error != NULL ? last_error->message : "");
}

/* Starts to follow a job. Returns once more replicas than may be faulty have no newer block. */
static bool follow(struct fps_federation_client *client, GBytes *signed_job, GError **error)
{
    stop_following(client);
    g_autoptr(fps_tree) tree = fps_tree_open(NULL, signed_job, FPS_UNSYNCED, error);
    if (tree == NULL || (client->job = fps_job_parse(tree->signed_job->spec.job, error)) == NULL)
        return false;
    client->id = fps_job_id(&tree->signed_job->digest);
    client->follower = fps_follower_start(client->local_member, g_steal_pointer(&tree));
    size_t replicas = fps_local_member_replicas(client->local_member);
    struct fps_follower_status progress = {0};
    client->reached_us = g_get_monotonic_time();
    for (uint64_t height = 0; fps_follower_await(client->follower, 0, POLL_MS, &progress, error);
         height = progress.height) {
        if (progress.is_caught_up)
            return true;
        if (progress.height > height)
            client->reached_us = g_get_monotonic_time();
        int64_t waited_ms = (g_get_monotonic_time() - client->reached_us) / FPS_US_PER_MS;
        if (progress.refused >= replicas - fps_replicas_faulty(replicas) ||
            waited_ms > (progress.reached == 0 ? CONNECT_TIMEOUT_MS : FPS_QUICK_MS))
            return fail_unreachable(client, &progress, error);
    }
    return false;
}

static bool check_submitter(const fps_local_member *local_member, GError **error)
{
    const struct fps_member *self = &local_member->members.all.at[local_member->self];
    return self->role == FPS_SUBMITTER ||
           fps_fail(error, FPS_DENIED, "%s is a %s, and only a submitter starts and cancels jobs",
                    self->name, fps_member_role_names[self->role]);
}

bool fps_federation_client_submit(fps_ctl *ctl, fps_job_runner *runner, GError **error)
{
    struct fps_federation_client *client = ctl->federation;
    g_autoptr(GBytes) signed_job = check_submitter(client->local_member, error)
                                       ? fps_sign_job(client->local_member, runner, error)
                                       : NULL;
    if (signed_job == NULL || !follow(client, signed_job, error))
        return false;
    g_strlcpy(runner->id, client->id.hex, sizeof runner->id);
    return true;
}

static char *describe_wait(const fps_tree *tree, const struct fps_follower_status *progress)
{
    static const char *const items[] = {"descriptions of their data", "updates", "ballots",
                                        "scores"};
    size_t replicas = tree->signed_job->members.counts[FPS_REPLICA];
    size_t sites = tree->signed_job->spec.sites.count;
    if (progress->reached < fps_replicas_quorum(replicas))
        return g_strdup_printf("replicas: %zu of %zu answer, and it takes %zu", progress->reached,
                               replicas, fps_replicas_quorum(replicas));
    return g_strdup_printf("sites: %" G_GUINT64_FORMAT
                           " of %zu are connected, and %" G_GUINT64_FORMAT " have sent %s",
                           progress->present, sites, progress->answered, items[tree->latest->next]);
}

static void update_view(const struct fps_federation_client *client,
                        const struct fps_follower_status *progress, fps_job_view *view)
{
    const fps_tree *tree = fps_follower_lock_tree(client->follower);
    fps_job_view_clear(view);
    view->summary = fps_tree_output_summary(
        tree, client->job, fps_tree_has_succeeded(tree) ? tree->head : FPS_NO_NODE);
    view->record.revision = tree->latest->height;
    view->record.submission.id = g_strdup(client->id.hex);
    view->record.submission.job = g_strdup(tree->signed_job->spec.job);
    if (!fps_tree_is_over(tree)) {
        g_autofree char *wait = describe_wait(tree, progress);
        uint64_t needs =
            MAX(fps_signed_job_min_statements(tree->signed_job), client->job->min_workers);
        size_t quorum = fps_replicas_quorum(tree->signed_job->members.counts[FPS_REPLICA]);
        json_object_update_new(view->summary,
                               json_pack("{ss sb sb}", "waiting_for", wait, "lacks_workers",
                                         progress->present < needs, "lacks_replicas",
                                         progress->reached < quorum));
    }
    fps_follower_unlock_tree(client->follower);
}

/* The summary of a job that has succeeded has its model digest, which needs the plan. */
static bool fetch_plan(const struct fps_federation_client *client, GError **error)
{
    const fps_tree *tree = fps_follower_lock_tree(client->follower);
    struct fps_digest plan =
        fps_tree_has_succeeded(tree) ? *tree->artifacts.at : (struct fps_digest){0};
    fps_follower_unlock_tree(client->follower);
    if (!fps_digest_is_set(&plan))
        return true;
    g_autoptr(GBytes) blob = fps_follower_fetch(client->follower, &plan, FETCH_TRIES, error);
    return blob != NULL;
}

bool fps_federation_client_show(struct fps_federation_client *client,
                                const struct fps_job_query *query, fps_job_view *view,
                                GError **error)
{
    if (client->follower == NULL || strcmp(query->id, client->id.hex) != 0) {
        g_autoptr(GBytes) signed_job =
            fps_federation_find_job(client->local_member, query->id, error);
        if (signed_job == NULL || !follow(client, signed_job, error))
            return false;
    }
    struct fps_follower_status progress;
    if (!fps_follower_await(client->follower, query->revision + 1, (int)query->wait_ms, &progress,
                            error) ||
        !fetch_plan(client, error))
        return false;
    if (progress.reached > 0)
        client->reached_us = g_get_monotonic_time();
    if (g_get_monotonic_time() - client->reached_us > RETRY_TIMEOUT_MS * FPS_US_PER_MS)
        return fail_unreachable(client, &progress, error);
    update_view(client, &progress, view);
    return true;
}

bool fps_federation_client_cancel(struct fps_federation_client *client, GError **error)
{
    if (!check_submitter(client->local_member, error))
        return false;
    struct fps_signed_msg msg =
        fps_tree_new_msg(fps_follower_lock_tree(client->follower), FPS_MSG_CANCEL, NULL);
    fps_follower_unlock_tree(client->follower);
    g_autoptr(GBytes) nothing = g_bytes_new(NULL, 0);
    fps_follower_put_statement(client->follower, msg, nothing);
    return true;
}

bool fps_federation_client_write(struct fps_federation_client *client, fps_output_dir *folder,
                                 GString *headline, GError **error)
{
    fps_follower_fetch_missing(client->follower, FETCH_TRIES);
    const fps_tree *tree = fps_follower_lock_tree(client->follower);
    bool ok = fps_tree_output_write(tree, tree->head, client->job, folder, headline, error) &&
              fps_tree_copy(tree, fps_output_dir_staging(folder), error);
    fps_follower_unlock_tree(client->follower);
    return ok;
}

bool fps_federation_client_list(struct fps_federation_client *client, GString *lines,
                                GError **error)
{
    g_autoptr(GPtrArray) signed_jobs = fps_federation_list_jobs(client->local_member, error);
    for (guint i = 0; signed_jobs != NULL && i < signed_jobs->len; i++) {
        const fps_signed_job *signed_job = signed_jobs->pdata[i];
        g_auto(fps_job_view) view = {0};
        if (!follow(client, signed_job->bytes, error) ||
            !fps_federation_client_show(client, &(struct fps_job_query){.id = client->id.hex},
                                        &view, error))
            return false;
        g_autofree char *line = fps_json_line(json_incref(view.summary));
        g_string_append_printf(lines, "%s\n", line);
    }
    return signed_jobs != NULL;
}
