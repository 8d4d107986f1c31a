#include "ctl/federation/embassy.h"

#include "common/clock.h"
#include "common/text.h"
#include "ctl/federation/harvest.h"
#include "ctl/federation/roll.h"
#include "ctl/federation/submit.h"
#include "proto/federation/follower.h"

enum {
    GLANCE_MS = 50,
    GREETING_MS = 3000,
    PATIENCE_MS = 20000, /* with replicas of which none can be reached */
    FETCH_TRIES = 8,
};

struct fps_embassy {
    fps_party *party;
    fps_follower *follower; /* of one job, or NULL */
    fps_job *job;
    struct fps_job_id id;
    int64_t reached_us;
};

bool fps_embassy_open(fps_ctl *ctl, GError **error)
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
    fps_party *party = fps_party_load(
        (struct fps_party_files){options->members, options->key, fps_ctl_target(ctl).tls_dir},
        FPS_MEMBER_ROLES, error);
    if (party != NULL)
        ctl->embassy = g_memdup2(&(struct fps_embassy){.party = party}, sizeof *ctl->embassy);
    return party != NULL;
}

static void stop_following(struct fps_embassy *embassy)
{
    g_clear_pointer(&embassy->follower, fps_follower_free);
    g_clear_pointer(&embassy->job, fps_job_free);
}

void fps_embassy_close(struct fps_embassy *embassy)
{
    stop_following(embassy);
    fps_party_free(embassy->party);
    g_free(embassy);
}

static bool fail_to_reach(const struct fps_embassy *embassy, const struct fps_outlook *outlook,
                          GError **error)
{
    g_autoptr(GError) problem = fps_follower_problem(embassy->follower);
    enum fps_status status = problem != NULL ? fps_error_status(problem) : FPS_UNREACHABLE;
    if (status != FPS_UNREACHABLE)
        return fps_fail(error, status, "a replica refuses: %s", problem->message);
    return fps_fail(error, status, "only %zu of %zu replicas answer%s%s", outlook->reached,
                    fps_party_replicas(embassy->party), problem != NULL ? ": " : "",
                    problem != NULL ? problem->message : "");
}

/* Returns once more replicas than may be faulty have nothing to add. */
static bool follow(struct fps_embassy *embassy, GBytes *charter, GError **error)
{
    stop_following(embassy);
    g_autoptr(fps_tree) tree = fps_tree_open(NULL, charter, FPS_EXPENDABLE, error);
    if (tree == NULL || (embassy->job = fps_job_parse(tree->charter->mandate.job, error)) == NULL)
        return false;
    embassy->id = fps_job_id(&tree->charter->digest);
    embassy->follower = fps_follower_start(embassy->party, g_steal_pointer(&tree));
    size_t replicas = fps_party_replicas(embassy->party);
    struct fps_outlook outlook = {0};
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

static bool check_submitter(const fps_party *party, GError **error)
{
    const struct fps_member *self = &party->members.all.at[party->self];
    return self->role == FPS_SUBMITTER ||
           fps_fail(error, FPS_DENIED, "%s is a %s, and only a submitter starts and cancels jobs",
                    self->name, fps_member_role_names[self->role]);
}

bool fps_embassy_submit(fps_ctl *ctl, fps_errand *errand, GError **error)
{
    struct fps_embassy *embassy = ctl->embassy;
    g_autoptr(GBytes) charter = check_submitter(embassy->party, error)
                                    ? fps_charter_of(embassy->party, errand, error)
                                    : NULL;
    if (charter == NULL || !follow(embassy, charter, error))
        return false;
    g_strlcpy(errand->id, embassy->id.hex, sizeof errand->id);
    return true;
}

static char *describe_wait(const fps_tree *tree, const struct fps_outlook *outlook)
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

static void take_sighting(const struct fps_embassy *embassy, const struct fps_outlook *outlook,
                          fps_sighting *sighting)
{
    const fps_tree *tree = fps_follower_borrow(embassy->follower);
    fps_sighting_clear(sighting);
    sighting->summary = fps_harvest_summary(
        tree, embassy->job, fps_tree_has_succeeded(tree) ? tree->head : FPS_NO_NODE);
    sighting->record.revision = tree->latest->height;
    sighting->record.submission.id = g_strdup(embassy->id.hex);
    sighting->record.submission.job = g_strdup(tree->charter->mandate.job);
    if (!fps_tree_is_over(tree)) {
        g_autofree char *wait = describe_wait(tree, outlook);
        uint64_t needs = MAX(fps_charter_enough(tree->charter), embassy->job->min_workers);
        json_object_update_new(
            sighting->summary,
            json_pack("{ss sb}", "waiting_for", wait, "lacks_workers", outlook->present < needs));
    }
    fps_follower_give_back(embassy->follower);
}

/* The summary of a job that has succeeded names its model, and that takes the plan. */
static bool fetch_plan(const struct fps_embassy *embassy, GError **error)
{
    const fps_tree *tree = fps_follower_borrow(embassy->follower);
    struct fps_digest plan =
        fps_tree_has_succeeded(tree) ? *tree->fixtures.at : (struct fps_digest){0};
    fps_follower_give_back(embassy->follower);
    if (!fps_digest_is_set(&plan))
        return true;
    g_autoptr(GBytes) blob = fps_follower_fetch(embassy->follower, &plan, FETCH_TRIES, error);
    return blob != NULL;
}

bool fps_embassy_look(struct fps_embassy *embassy, const struct fps_job_query *query,
                      fps_sighting *sighting, GError **error)
{
    if (embassy->follower == NULL || strcmp(query->id, embassy->id.hex) != 0) {
        g_autoptr(GBytes) charter = fps_roll_find(embassy->party, query->id, error);
        if (charter == NULL || !follow(embassy, charter, error))
            return false;
    }
    struct fps_outlook outlook;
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

bool fps_embassy_cancel(struct fps_embassy *embassy, GError **error)
{
    if (!check_submitter(embassy->party, error))
        return false;
    struct fps_seal seal =
        fps_tree_seal(fps_follower_borrow(embassy->follower), FPS_SEAL_CANCEL, NULL);
    fps_follower_give_back(embassy->follower);
    g_autoptr(GBytes) nothing = g_bytes_new(NULL, 0);
    fps_follower_say(embassy->follower, seal, nothing);
    return true;
}

bool fps_embassy_write(struct fps_embassy *embassy, fps_folder *folder, GString *headline,
                       GError **error)
{
    fps_follower_complete(embassy->follower, FETCH_TRIES);
    const fps_tree *tree = fps_follower_borrow(embassy->follower);
    bool ok = fps_harvest_write(tree, tree->head, embassy->job, folder, headline, error) &&
              fps_tree_copy(tree, fps_folder_staging(folder), error);
    fps_follower_give_back(embassy->follower);
    return ok;
}

bool fps_embassy_list(struct fps_embassy *embassy, GString *lines, GError **error)
{
    g_autoptr(GPtrArray) charters = fps_roll_call(embassy->party, error);
    for (guint i = 0; charters != NULL && i < charters->len; i++) {
        const fps_charter *charter = charters->pdata[i];
        g_auto(fps_sighting) sighting = {0};
        if (!follow(embassy, charter->bytes, error) ||
            !fps_embassy_look(embassy, &(struct fps_job_query){.id = embassy->id.hex}, &sighting,
                              error))
            return false;
        g_autofree char *line = fps_json_line(json_incref(sighting.summary));
        g_string_append_printf(lines, "%s\n", line);
    }
    return charters != NULL;
}
