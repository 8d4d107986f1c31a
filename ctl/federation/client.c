#include "ctl/federation/client.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "ctl/federation/job_list.h"
#include "ctl/federation/output.h"
#include "ctl/federation/submit.h"
#include "proto/federation/follower.h"

enum {
    GLANCE_MS = 50,
    GREETING_MS = 3000,
    PATIENCE_MS = 20000, /* with replicas of which none can be reached */
    FETCH_TRIES = 8,
};

struct fps_federation_client {
    fps_local_member *party;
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
    fps_local_member *party =
        fps_local_member_load((struct fps_local_member_files){options->members, options->key,
                                                              fps_ctl_target(ctl).tls_dir},
                              FPS_MEMBER_ROLES, error);
    if (party != NULL)
        ctl->embassy =
            g_memdup2(&(struct fps_federation_client){.party = party}, sizeof *ctl->embassy);
    return party != NULL;
}

static void stop_following(struct fps_federation_client *embassy)
{
    g_clear_pointer(&embassy->follower, fps_follower_free);
    g_clear_pointer(&embassy->job, fps_job_free);
}

void fps_federation_client_close(struct fps_federation_client *embassy)
{
    stop_following(embassy);
    fps_local_member_free(embassy->party);
    g_free(embassy);
}

static bool fail_to_reach(const struct fps_federation_client *embassy,
                          const struct fps_follower_status *outlook, GError **error)
{
    g_autoptr(GError) problem = fps_follower_last_error(embassy->follower);
    enum fps_status status = problem != NULL ? fps_error_status(problem) : FPS_UNREACHABLE;
    if (status != FPS_UNREACHABLE)
        return fps_fail(error, status, "a replica refuses: %s", problem->message);
    return fps_fail(error, status, "only %zu of %zu replicas answer%s%s", outlook->reached,
                    fps_local_member_replicas(embassy->party), problem != NULL ? ": " : "",
                    problem != NULL ? problem->message : "");
}

/* Returns once more replicas than may be faulty have nothing to add. */
static bool follow(struct fps_federation_client *embassy, GBytes *charter, GError **error)
{
    stop_following(embassy);
    g_autoptr(fps_tree) tree = fps_tree_open(NULL, charter, FPS_UNSYNCED, error);
    if (tree == NULL || (embassy->job = fps_job_parse(tree->charter->mandate.job, error)) == NULL)
        return false;
    embassy->id = fps_job_id(&tree->charter->digest);
    embassy->follower = fps_follower_start(embassy->party, g_steal_pointer(&tree));
    size_t replicas = fps_local_member_replicas(embassy->party);
    struct fps_follower_status outlook = {0};
    embassy->reached_us = g_get_monotonic_time();
    for (uint64_t height = 0; fps_follower_await(embassy->follower, 0, GLANCE_MS, &outlook, error);
         height = outlook.height) {
        if (outlook.is_level)
            return true;
        if (outlook.height > height)
            embassy->reached_us = g_get_monotonic_time();
        int64_t waited_ms = (g_get_monotonic_time() - embassy->reached_us) / FPS_US_PER_MS;
        if (outlook.refused >= replicas - fps_replicas_faulty(replicas) ||
            waited_ms > (outlook.reached == 0 ? GREETING_MS : FPS_QUICK_MS))
            return fail_to_reach(embassy, &outlook, error);
    }
    return false;
}

static bool check_submitter(const fps_local_member *party, GError **error)
{
    const struct fps_member *self = &party->members.all.at[party->self];
    return self->role == FPS_SUBMITTER ||
           fps_fail(error, FPS_DENIED, "%s is a %s, and only a submitter starts and cancels jobs",
                    self->name, fps_member_role_names[self->role]);
}

bool fps_federation_client_submit(fps_ctl *ctl, fps_job_runner *errand, GError **error)
{
    struct fps_federation_client *embassy = ctl->embassy;
    g_autoptr(GBytes) charter = check_submitter(embassy->party, error)
                                    ? fps_signed_job_of(embassy->party, errand, error)
                                    : NULL;
    if (charter == NULL || !follow(embassy, charter, error))
        return false;
    g_strlcpy(errand->id, embassy->id.hex, sizeof errand->id);
    return true;
}

static char *describe_wait(const fps_tree *tree, const struct fps_follower_status *outlook)
{
    static const char *const items[] = {"descriptions of their data", "updates", "ballots",
                                        "scores"};
    size_t replicas = tree->charter->members.counts[FPS_REPLICA];
    size_t sites = tree->charter->mandate.sites.count;
    if (outlook->reached < fps_replicas_quorum(replicas))
        return g_strdup_printf("replicas: %zu of %zu answer, and it takes %zu", outlook->reached,
                               replicas, fps_replicas_quorum(replicas));
    return g_strdup_printf("sites: %" G_GUINT64_FORMAT
                           " of %zu are connected, and %" G_GUINT64_FORMAT " have sent %s",
                           outlook->present, sites, outlook->answered, items[tree->latest->next]);
}

static void take_sighting(const struct fps_federation_client *embassy,
                          const struct fps_follower_status *outlook, fps_job_view *sighting)
{
    const fps_tree *tree = fps_follower_lock_tree(embassy->follower);
    fps_job_view_clear(sighting);
    sighting->summary = fps_tree_output_summary(
        tree, embassy->job, fps_tree_has_succeeded(tree) ? tree->head : FPS_NO_NODE);
    sighting->record.revision = tree->latest->height;
    sighting->record.submission.id = g_strdup(embassy->id.hex);
    sighting->record.submission.job = g_strdup(tree->charter->mandate.job);
    if (!fps_tree_is_over(tree)) {
        g_autofree char *wait = describe_wait(tree, outlook);
        uint64_t needs =
            MAX(fps_signed_job_min_statements(tree->charter), embassy->job->min_workers);
        json_object_update_new(
            sighting->summary,
            json_pack("{ss sb}", "waiting_for", wait, "lacks_workers", outlook->present < needs));
    }
    fps_follower_unlock_tree(embassy->follower);
}

/* The summary of a job that has succeeded names its model, and that takes the plan. */
static bool fetch_plan(const struct fps_federation_client *embassy, GError **error)
{
    const fps_tree *tree = fps_follower_lock_tree(embassy->follower);
    struct fps_digest plan =
        fps_tree_has_succeeded(tree) ? *tree->fixtures.at : (struct fps_digest){0};
    fps_follower_unlock_tree(embassy->follower);
    if (!fps_digest_is_set(&plan))
        return true;
    g_autoptr(GBytes) blob = fps_follower_fetch(embassy->follower, &plan, FETCH_TRIES, error);
    return blob != NULL;
}

bool fps_federation_client_show(struct fps_federation_client *embassy,
                                const struct fps_job_query *query, fps_job_view *sighting,
                                GError **error)
{
    if (embassy->follower == NULL || strcmp(query->id, embassy->id.hex) != 0) {
        g_autoptr(GBytes) charter = fps_federation_find_job(embassy->party, query->id, error);
        if (charter == NULL || !follow(embassy, charter, error))
            return false;
    }
    struct fps_follower_status outlook;
    if (!fps_follower_await(embassy->follower, query->revision + 1, (int)query->wait_ms, &outlook,
                            error) ||
        !fetch_plan(embassy, error))
        return false;
    if (outlook.reached > 0)
        embassy->reached_us = g_get_monotonic_time();
    if (g_get_monotonic_time() - embassy->reached_us > PATIENCE_MS * FPS_US_PER_MS)
        return fail_to_reach(embassy, &outlook, error);
    take_sighting(embassy, &outlook, sighting);
    return true;
}

bool fps_federation_client_cancel(struct fps_federation_client *embassy, GError **error)
{
    if (!check_submitter(embassy->party, error))
        return false;
    struct fps_signed_msg seal =
        fps_tree_new_msg(fps_follower_lock_tree(embassy->follower), FPS_MSG_CANCEL, NULL);
    fps_follower_unlock_tree(embassy->follower);
    g_autoptr(GBytes) nothing = g_bytes_new(NULL, 0);
    fps_follower_put_statement(embassy->follower, seal, nothing);
    return true;
}

bool fps_federation_client_write(struct fps_federation_client *embassy, fps_output_dir *folder,
                                 GString *headline, GError **error)
{
    fps_follower_fetch_missing(embassy->follower, FETCH_TRIES);
    const fps_tree *tree = fps_follower_lock_tree(embassy->follower);
    bool ok = fps_tree_output_write(tree, tree->head, embassy->job, folder, headline, error) &&
              fps_tree_copy(tree, fps_output_dir_staging(folder), error);
    fps_follower_unlock_tree(embassy->follower);
    return ok;
}

bool fps_federation_client_list(struct fps_federation_client *embassy, GString *lines,
                                GError **error)
{
    g_autoptr(GPtrArray) charters = fps_federation_list_jobs(embassy->party, error);
    for (guint i = 0; charters != NULL && i < charters->len; i++) {
        const fps_signed_job *charter = charters->pdata[i];
        g_auto(fps_job_view) sighting = {0};
        if (!follow(embassy, charter->bytes, error) ||
            !fps_federation_client_show(embassy, &(struct fps_job_query){.id = embassy->id.hex},
                                        &sighting, error))
            return false;
        g_autofree char *line = fps_json_line(json_incref(sighting.summary));
        g_string_append_printf(lines, "%s\n", line);
    }
    return charters != NULL;
}
