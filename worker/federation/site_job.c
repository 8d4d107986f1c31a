#include "worker/federation/site_job.h"

#include "common/base/log.h"
#include "proto/federation/follower.h"
#include "worker/federation/local_trainer.h"
#include "worker/federation/site_input.h"

#include <string.h>

enum {
    WAIT_MS = 1000,
    LAST_TRIES = 3,
};

struct fps_site_job {
    const struct fps_worker_config *config;
    fps_follower *follower;
    GThread *thread;
    atomic_bool has_ended;
    struct fps_job_id id;
    size_t place;

    fps_job *job;
    struct fps_plan plan;
    fps_local_trainer *labour;
    GError *unfit;   /* why its data cannot be used in this job */
    char *complaint; /* the last that it made */
    /* The last ballot, of which the next shares the head. */
    struct fps_digest judged[FPS_MAX_CANDIDATES];
    double losses[FPS_MAX_CANDIDATES];
};

/* What the tree asks, copied so that it may grow meanwhile. */
struct question {
    fps_block *decision;
    struct fps_signed_msg seal;
    struct fps_digest plan, back;
    size_t candidates;
    struct fps_digest weights[FPS_MAX_CANDIDATES]; /* the head's first */
};

static struct question read_question(fps_follower *follower)
{
    const fps_tree *tree = fps_follower_lock_tree(follower);
    struct question question = {g_atomic_rc_box_acquire(tree->latest),
                                .seal = fps_tree_new_msg(tree, FPS_MSG_ANSWER, &tree->last)};
    if (tree->head != FPS_NO_NODE) {
        size_t twigs[FPS_MAX_CANDIDATES] = {tree->head};
        bool votes = tree->latest->next == FPS_PHASE_VOTE;
        question.plan = *tree->fixtures.at;
        question.candidates = votes ? fps_tree_candidates(tree, twigs) : 1;
        question.back = votes ? fps_tree_requested_rollback(tree) : (struct fps_digest){0};
        for (size_t c = 0; c < question.candidates; c++)
            question.weights[c] = tree->twigs.at[twigs[c]].node.weights;
    }
    fps_follower_unlock_tree(follower);
    return question;
}

static GBytes *fetch(const fps_site_job *engagement, const struct fps_digest *digest,
                     GError **error)
{
    return fps_follower_fetch(engagement->follower, digest, UINT_MAX, error);
}

static struct fps_site_input reading_of(const fps_site_job *engagement)
{
    const struct fps_worker_config *config = engagement->config;
    return (struct fps_site_input){engagement->job, &config->datasets, (unsigned)config->threads,
                                   .spill_dir = config->state_dir};
}

static GBytes *survey(const fps_site_job *engagement, GError **error)
{
    struct fps_site_input reading = reading_of(engagement);
    struct fps_site_report news = {0};
    if (!fps_site_input_read(&reading, &news, NULL, error)) {
        fps_error_recode(error, FPS_FAILED);
    } else if (g_bytes_get_size(news.survey) > FPS_MAX_PROFILE_BYTES) {
        g_clear_pointer(&news.survey, g_bytes_unref);
        fps_set_error(error, FPS_FAILED, "the description of its data has over %d bytes",
                      FPS_MAX_PROFILE_BYTES);
    }
    return news.survey;
}

static bool load_plan(fps_site_job *engagement, const struct question *question, GError **error)
{
    g_autoptr(GBytes) blob = fetch(engagement, &question->plan, error);
    fps_plan_clear(&engagement->plan);
    return blob != NULL && fps_plan_decode(blob, &engagement->plan, error) &&
           engagement->job->app->check_plan(engagement->job, &engagement->plan, error);
}

static bool enrol(fps_site_job *engagement, const struct question *question, GError **error)
{
    if (engagement->labour == NULL && engagement->unfit == NULL) {
        const struct fps_digest *digest =
            load_plan(engagement, question, error)
                ? fps_site_schema_digest(engagement->job, &engagement->plan, error)
                : NULL;
        g_autoptr(GBytes) agreement = digest != NULL ? fetch(engagement, digest, error) : NULL;
        if (agreement == NULL)
            return false;
        struct fps_site_input reading = reading_of(engagement);
        struct fps_site_report news = {0};
        g_autoptr(GBytes) input = NULL;
        reading.plan = &engagement->plan;
        reading.agreement = agreement;
        if (fps_site_input_read(&reading, &news, &input, &engagement->unfit))
            engagement->labour = fps_local_trainer_new(
                engagement->job, &engagement->plan, input, engagement->place,
                fps_follower_advanced(engagement->follower), &engagement->unfit);
    }
    return engagement->labour != NULL ||
           fps_fail(error, FPS_FAILED, "%s", engagement->unfit->message);
}

static bool judge(fps_site_job *engagement, const struct fps_digest *digest, double *loss,
                  GError **error)
{
    for (size_t c = 0; c < FPS_MAX_CANDIDATES; c++) {
        if (fps_digest_equal(&engagement->judged[c], digest)) {
            *loss = engagement->losses[c];
            return true;
        }
    }
    g_autoptr(GBytes) weights = fetch(engagement, digest, error);
    return weights != NULL && fps_local_trainer_evaluate(engagement->labour, weights, loss, error);
}

static GBytes *vote(fps_site_job *engagement, const struct question *question, GError **error)
{
    struct fps_ballot ballot = {.back = question->back};
    for (size_t c = 0; c < question->candidates; c++)
        if (!judge(engagement, &question->weights[c], &ballot.losses[c], error))
            return NULL;
    memcpy(engagement->judged, question->weights, sizeof engagement->judged);
    memcpy(engagement->losses, ballot.losses, sizeof engagement->losses);
    return g_bytes_new(&ballot, fps_ballot_bytes(question->candidates));
}

static GBytes *work_out(fps_site_job *engagement, const struct question *question, GError **error)
{
    const fps_block *decision = question->decision;
    if (decision->next == FPS_PHASE_PROFILE)
        return survey(engagement, error);
    if (!enrol(engagement, question, error))
        return NULL;
    if (decision->next == FPS_PHASE_VOTE)
        return vote(engagement, question, error);
    g_autoptr(GBytes) weights = fetch(engagement, question->weights, error);
    return weights != NULL ? fps_local_trainer_step(engagement->labour, &decision->step,
                                                    decision->rounds, weights, error)
                           : NULL;
}

/* A site that cannot answer says so, and then nobody waits for it. */
static void answer(fps_site_job *engagement, struct question *question)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) subject = work_out(engagement, question, &error);
    if (fps_error_status(error) == FPS_CANCELLED)
        return;
    if (error != NULL) {
        if (g_strcmp0(engagement->complaint, error->message) != 0)
            fps_log("job %s: %s", engagement->id.hex, error->message);
        g_free(engagement->complaint);
        engagement->complaint = g_strdup(error->message);
        subject = g_bytes_new(error->message, strnlen(error->message, FPS_MAX_SITE_ERROR_BYTES));
        question->seal.kind = FPS_MSG_SITE_ERROR;
    }
    question->seal.subject = fps_digest_of_bytes(subject);
    fps_follower_put_statement(engagement->follower, question->seal, subject);
}

static void *take_part(void *data)
{
    fps_site_job *engagement = data;
    g_autoptr(GError) error = NULL;
    struct fps_follower_status outlook;
    bool is_over = false;
    for (uint64_t height = 0;
         !is_over && fps_follower_await(engagement->follower, height, WAIT_MS, &outlook, &error);) {
        if (!outlook.is_level || outlook.height < height)
            continue;
        struct question question = read_question(engagement->follower);
        is_over = question.decision->next == FPS_PHASE_ENDED;
        height = question.decision->height + 1;
        if (!is_over)
            answer(engagement, &question);
        fps_block_release(question.decision);
    }
    if (is_over) {
        fps_follower_fetch_missing(engagement->follower, LAST_TRIES);
        fps_log("job %s has ended", engagement->id.hex);
    } else if (fps_error_status(error) != FPS_CANCELLED) {
        fps_log("leaving job %s: %s", engagement->id.hex, error->message);
    }
    engagement->has_ended = true;
    return NULL;
}

fps_site_job *fps_site_job_start(const struct fps_worker_config *config, fps_tree *tree)
{
    const struct fps_job_spec *mandate = &tree->charter->mandate;
    struct fps_job_id id = fps_job_id(&tree->charter->digest);
    g_autoptr(GError) error = NULL;
    g_autoptr(fps_job) job = NULL;
    if (!fps_tree_is_over(tree) &&
        fps_signed_job_check_members(tree->charter, &config->party->members, &error) &&
        (job = fps_job_parse(mandate->job, &error)) != NULL &&
        !fps_federation_is_set(&job->federation))
        fps_set_error(&error, FPS_INVALID, "it is not for a federation");
    if (error != NULL)
        fps_log("taking no part in job %s: %s", id.hex, error->message);
    if (error != NULL || job == NULL) {
        fps_tree_free(tree);
        return NULL;
    }
    fps_log("job %s: %s; its tree is in %s", id.hex, job->name, tree->folder);
    fps_site_job *engagement = g_new(fps_site_job, 1);
    *engagement = (fps_site_job){config, .id = id, .job = g_steal_pointer(&job)};
    FPS_EACH (site, mandate->sites)
        engagement->place += *site < config->party->self;
    engagement->follower = fps_follower_start(config->party, tree);
    engagement->thread = g_thread_new("job", take_part, engagement);
    return engagement;
}

bool fps_site_job_has_ended(const fps_site_job *engagement)
{
    return engagement->has_ended;
}

void fps_site_job_stop(fps_site_job *engagement)
{
    fps_follower_close(engagement->follower);
    g_thread_join(engagement->thread);
    g_clear_pointer(&engagement->labour, fps_local_trainer_free);
    fps_follower_free(engagement->follower);
    fps_plan_clear(&engagement->plan);
    fps_job_free(engagement->job);
    g_clear_error(&engagement->unfit);
    g_free(engagement->complaint);
    g_free(engagement);
}
