#include "worker/federation/site_job.h"

#include "common/base/log.h"
#include "proto/federation/follower.h"
#include "worker/federation/local_trainer.h"
#include "worker/federation/site_input.h"

#include <string.h>

enum {
    WAIT_MS = 1000,
    FINAL_FETCH_TRIES = 3,
};

struct fps_site_job {
    const struct fps_worker_config *config;
    fps_follower *follower;
    GThread *thread;
    atomic_bool has_ended;
    struct fps_job_id id;
    size_t site_index;

    fps_job *job;
    struct fps_plan plan;
    fps_local_trainer *trainer;
    GError *data_error; /* why its data cannot be used in this job */
    char *last_error;   /* the last site error that it sent */
    /* The last ballot's weights and losses, cached because the next ballot includes the head. */
    struct fps_digest evaluated[FPS_MAX_CANDIDATES];
    double losses[FPS_MAX_CANDIDATES];
};

/* The inputs of the open phase, copied so that the tree may grow meanwhile. */
struct phase_input {
    fps_block *block;
    struct fps_signed_msg msg;
    struct fps_digest plan, rollback_to;
    size_t candidates;
    struct fps_digest weights[FPS_MAX_CANDIDATES]; /* the head's first */
};

static struct phase_input read_phase(fps_follower *follower)
{
    const fps_tree *tree = fps_follower_lock_tree(follower);
    struct phase_input phase = {g_atomic_rc_box_acquire(tree->latest),
                                .msg = fps_tree_new_msg(tree, FPS_MSG_ANSWER, &tree->last)};
    if (tree->head != FPS_NO_NODE) {
        size_t nodes[FPS_MAX_CANDIDATES] = {tree->head};
        bool votes = tree->latest->next == FPS_PHASE_VOTE;
        phase.plan = *tree->artifacts.at;
        phase.candidates = votes ? fps_tree_candidates(tree, nodes) : 1;
        phase.rollback_to = votes ? fps_tree_requested_rollback(tree) : (struct fps_digest){0};
        for (size_t c = 0; c < phase.candidates; c++)
            phase.weights[c] = tree->nodes.at[nodes[c]].model.weights;
    }
    fps_follower_unlock_tree(follower);
    return phase;
}

static GBytes *fetch(const fps_site_job *site_job, const struct fps_digest *digest, GError **error)
{
    return fps_follower_fetch(site_job->follower, digest, UINT_MAX, error);
}

static struct fps_site_input source_of(const fps_site_job *site_job)
{
    const struct fps_worker_config *config = site_job->config;
    return (struct fps_site_input){site_job->job, &config->datasets, (unsigned)config->threads,
                                   .spill_dir = config->state_dir};
}

static GBytes *profile(const fps_site_job *site_job, GError **error)
{
    struct fps_site_input source = source_of(site_job);
    struct fps_site_report report = {0};
    if (!fps_site_input_read(&source, &report, NULL, error)) {
        fps_error_recode(error, FPS_FAILED);
    } else if (g_bytes_get_size(report.profile) > FPS_MAX_PROFILE_BYTES) {
        g_clear_pointer(&report.profile, g_bytes_unref);
        fps_set_error(error, FPS_FAILED, "the description of its data has over %d bytes",
                      FPS_MAX_PROFILE_BYTES);
    }
    return report.profile;
}

static bool load_plan(fps_site_job *site_job, const struct phase_input *phase, GError **error)
{
    g_autoptr(GBytes) blob = fetch(site_job, &phase->plan, error);
    fps_plan_clear(&site_job->plan);
    return blob != NULL && fps_plan_decode(blob, &site_job->plan, error) &&
           site_job->job->app->check_plan(site_job->job, &site_job->plan, error);
}

static bool load_data(fps_site_job *site_job, const struct phase_input *phase, GError **error)
{
    if (site_job->trainer == NULL && site_job->data_error == NULL) {
        const struct fps_digest *digest =
            load_plan(site_job, phase, error)
                ? fps_site_schema_digest(site_job->job, &site_job->plan, error)
                : NULL;
        g_autoptr(GBytes) schema = digest != NULL ? fetch(site_job, digest, error) : NULL;
        if (schema == NULL)
            return false;
        struct fps_site_input source = source_of(site_job);
        struct fps_site_report report = {0};
        g_autoptr(GBytes) input = NULL;
        source.plan = &site_job->plan;
        source.schema = schema;
        if (fps_site_input_read(&source, &report, &input, &site_job->data_error))
            site_job->trainer = fps_local_trainer_new(
                site_job->job, &site_job->plan, input, site_job->site_index,
                fps_follower_advanced(site_job->follower), &site_job->data_error);
    }
    return site_job->trainer != NULL ||
           fps_fail(error, FPS_FAILED, "%s", site_job->data_error->message);
}

static bool evaluate(fps_site_job *site_job, const struct fps_digest *digest, double *loss,
                     GError **error)
{
    for (size_t c = 0; c < FPS_MAX_CANDIDATES; c++) {
        if (fps_digest_equal(&site_job->evaluated[c], digest)) {
            *loss = site_job->losses[c];
            return true;
        }
    }
    g_autoptr(GBytes) weights = fetch(site_job, digest, error);
    return weights != NULL && fps_local_trainer_evaluate(site_job->trainer, weights, loss, error);
}

static GBytes *vote(fps_site_job *site_job, const struct phase_input *phase, GError **error)
{
    struct fps_ballot ballot = {.rollback_to = phase->rollback_to};
    for (size_t c = 0; c < phase->candidates; c++)
        if (!evaluate(site_job, &phase->weights[c], &ballot.losses[c], error))
            return NULL;
    memcpy(site_job->evaluated, phase->weights, sizeof site_job->evaluated);
    memcpy(site_job->losses, ballot.losses, sizeof site_job->losses);
    return g_bytes_new(&ballot, fps_ballot_bytes(phase->candidates));
}

static GBytes *compute_answer(fps_site_job *site_job, const struct phase_input *phase,
                              GError **error)
{
    const fps_block *block = phase->block;
    if (block->next == FPS_PHASE_PROFILE)
        return profile(site_job, error);
    if (!load_data(site_job, phase, error))
        return NULL;
    if (block->next == FPS_PHASE_VOTE)
        return vote(site_job, phase, error);
    g_autoptr(GBytes) weights = fetch(site_job, phase->weights, error);
    return weights != NULL ? fps_local_trainer_step(site_job->trainer, &block->step, block->rounds,
                                                    weights, error)
                           : NULL;
}

/* A site that cannot answer says so, and then nobody waits for it. */
static void answer(fps_site_job *site_job, struct phase_input *phase)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) subject = compute_answer(site_job, phase, &error);
    if (fps_error_status(error) == FPS_CANCELLED)
        return;
    if (error != NULL) {
        if (g_strcmp0(site_job->last_error, error->message) != 0)
            fps_log("job %s: %s", site_job->id.hex, error->message);
        g_free(site_job->last_error);
        site_job->last_error = g_strdup(error->message);
        subject = g_bytes_new(error->message, strnlen(error->message, FPS_MAX_SITE_ERROR_BYTES));
        phase->msg.kind = FPS_MSG_SITE_ERROR;
    }
    phase->msg.subject = fps_digest_of_bytes(subject);
    fps_follower_put_statement(site_job->follower, phase->msg, subject);
}

static void *job_loop(void *data)
{
    fps_site_job *site_job = data;
    g_autoptr(GError) error = NULL;
    struct fps_follower_status status;
    bool is_over = false;
    for (uint64_t height = 0;
         !is_over && fps_follower_await(site_job->follower, height, WAIT_MS, &status, &error);) {
        if (!status.is_caught_up || status.height < height)
            continue;
        struct phase_input phase = read_phase(site_job->follower);
        is_over = phase.block->next == FPS_PHASE_ENDED;
        height = phase.block->height + 1;
        if (!is_over)
            answer(site_job, &phase);
        fps_block_release(phase.block);
    }
    if (is_over) {
        fps_follower_fetch_missing(site_job->follower, FINAL_FETCH_TRIES);
        fps_log("job %s has ended", site_job->id.hex);
    } else if (fps_error_status(error) != FPS_CANCELLED) {
        fps_log("leaving job %s: %s", site_job->id.hex, error->message);
    }
    site_job->has_ended = true;
    return NULL;
}

fps_site_job *fps_site_job_start(const struct fps_worker_config *config, fps_tree *tree)
{
    const struct fps_job_spec *spec = &tree->signed_job->spec;
    struct fps_job_id id = fps_job_id(&tree->signed_job->digest);
    g_autoptr(GError) error = NULL;
    g_autoptr(fps_job) job = NULL;
    if (!fps_tree_is_over(tree) &&
        fps_signed_job_check_members(tree->signed_job, &config->local_member->members, &error) &&
        (job = fps_job_parse(spec->job, &error)) != NULL &&
        !fps_federation_is_set(&job->federation))
        fps_set_error(&error, FPS_INVALID, "it is not for a federation");
    if (error != NULL)
        fps_log("taking no part in job %s: %s", id.hex, error->message);
    if (error != NULL || job == NULL) {
        fps_tree_free(tree);
        return NULL;
    }
    fps_log("job %s: %s; its tree is in %s", id.hex, job->name, tree->folder);
    fps_site_job *site_job = g_new(fps_site_job, 1);
    *site_job = (fps_site_job){config, .id = id, .job = g_steal_pointer(&job)};
    FPS_EACH (site, spec->sites)
        site_job->site_index += *site < config->local_member->self;
    site_job->follower = fps_follower_start(config->local_member, tree);
    site_job->thread = g_thread_new("site-job", job_loop, site_job);
    return site_job;
}

bool fps_site_job_has_ended(const fps_site_job *site_job)
{
    return site_job->has_ended;
}

void fps_site_job_stop(fps_site_job *site_job)
{
    fps_follower_close(site_job->follower);
    g_thread_join(site_job->thread);
    g_clear_pointer(&site_job->trainer, fps_local_trainer_free);
    fps_follower_free(site_job->follower);
    fps_plan_clear(&site_job->plan);
    fps_job_free(site_job->job);
    g_clear_error(&site_job->data_error);
    g_free(site_job->last_error);
    g_free(site_job);
}
