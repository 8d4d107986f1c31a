#include "server/federation/state_machine.h"

#include "apps/api/site_data.h"

#include <math.h>
#include <string.h>

G_STATIC_ASSERT((int)FPS_BLOCK_METRICS == (int)FPS_MAX_METRICS);

/* A limit that went by each replica's own memory would have them disagree. */
#define ROOM_BYTES (UINT64_C(8) << 30)

enum {

    MIN_COPIES = 32, /* candidates and gradients; it also keeps any blob below a gibibyte */
};

fps_state_machine *fps_state_machine_new(const fps_signed_job *charter, GError **error)
{
    const struct fps_job_spec *mandate = &charter->mandate;
    g_autoptr(fps_state_machine) ledger = g_new0(fps_state_machine, 1);
    const fps_job *job = ledger->job = fps_job_parse(mandate->job, error);
    if (job == NULL)
        return NULL;
    if (job->federation.keep != mandate->keep || job->aggregate.faulty.value != mandate->faulty) {
        fps_set_error(error, FPS_INVALID, "the job differs from its charter");
        return NULL;
    }
    struct fps_plan plan = {0};
    bool ok = fps_federation_check_sites(job, mandate->sites.count, error) &&
              fps_plan_decode(mandate->plan, &plan, error) &&
              ((fps_plan_awaits_sites(&plan) && plan.units.count == FPS_MAX_SITES) ||
               fps_fail(error, FPS_INVALID, "the job's plan is not one for sites")) &&
              job->app->check_plan(job, &plan, error);
    fps_plan_clear(&plan);
    return ok ? g_steal_pointer(&ledger) : NULL;
}

void fps_state_machine_free(fps_state_machine *ledger)
{
    g_clear_pointer(&ledger->job, fps_job_free);
    fps_plan_clear(&ledger->plan);
    g_free(ledger);
}

size_t fps_state_machine_min_statements(const fps_state_machine *ledger, const fps_tree *tree)
{
    size_t enough = fps_signed_job_min_statements(tree->charter);
    return tree->latest->next <= FPS_PHASE_UPDATES ? MAX(enough, ledger->job->min_workers) : enough;
}

/* The app's driver */

/* A block holds the driver's scalars and then its solver state, without the zeros at the end. */
static struct fps_driver driver_of(const fps_block *decision)
{
    struct fps_driver driver = {decision->rounds, decision->iterations, .step = decision->step};
    memcpy(driver.metrics, decision->metrics, sizeof driver.metrics);
    for (size_t i = 0; i < decision->notes.count; i++)
        *(i < FPS_DRIVER_SCALARS ? &driver.scalars[i] : fps_list_add(driver.solver_state)) =
            decision->notes.at[i];
    return driver;
}

static void note_driver(fps_block *decision, const struct fps_driver *driver)
{
    decision->iterations = driver->iterations;
    decision->step = driver->step;
    memcpy(decision->metrics, driver->metrics, sizeof decision->metrics);
    fps_list_reset(decision->notes, FPS_DRIVER_SCALARS);
    memcpy(decision->notes.at, driver->scalars, sizeof driver->scalars);
    FPS_EACH (value, driver->solver_state)
        *fps_list_add(decision->notes) = *value;
    while (decision->notes.count > 0 && decision->notes.at[decision->notes.count - 1] == 0)
        decision->notes.count--;
    decision->stop_reason = g_strdup(driver->stop_reason);
    decision->next = driver->stop_reason != NULL ? FPS_PHASE_ENDED
                     : driver->step.sampled      ? FPS_PHASE_UPDATES
                                                 : FPS_PHASE_SCORE;
}

static struct fps_optimizer_stats measures_of(GBytes *weights, uint64_t penalized)
{
    size_t size_bytes = 0;
    const float *cells = g_bytes_get_data(weights, &size_bytes);
    struct fps_optimizer_stats measures = {0};
    for (size_t i = 0; i < MIN(penalized, size_bytes / sizeof *cells); i++) {
        measures.squares += (double)cells[i] * cells[i];
        measures.magnitudes += fabsf(cells[i]);
    }
    return measures;
}

/* Ends a round whose model is the twig `head`. */
static bool drive(const struct fps_block_builder *drafting, size_t head, const double *totals,
                  GError **error)
{
    const fps_state_machine *ledger = drafting->ledger;
    const struct fps_tree_node *twig = &drafting->tree->twigs.at[head];
    fps_block *decision = drafting->decision;
    g_autoptr(GBytes) weights =
        drafting->blobs.get(drafting->blobs.self, &twig->node.weights, error);
    if (weights == NULL)
        return false;
    g_auto(fps_driver) driver = driver_of(decision);
    driver.measures = measures_of(weights, decision->step.descent.penalized);
    if (!ledger->job->app->next_round(ledger->job, &ledger->plan, totals, &driver, error))
        return false;
    note_driver(decision, &driver);
    return true;
}

/* The survey */

static bool start_draft(const struct fps_block_builder *drafting, fps_plan_builder *draft,
                        GError **error)
{
    const struct fps_job_spec *mandate = &drafting->tree->charter->mandate;
    draft->room = (struct fps_mem_budget){
        "a replica", ROOM_BYTES, .table_copies = MIN_COPIES + (unsigned)mandate->sites.count,
        .slot_copies = FPS_MAX_CANDIDATES};
    FPS_EACH (attachment, mandate->attachments) {
        struct fps_digest digest;
        if (!draft->blobs.put(draft->blobs.self, attachment->data, &digest, error))
            return false;
    }
    return fps_plan_decode(mandate->plan, &draft->plan, error);
}

static bool settle(const struct fps_block_builder *drafting, fps_plan_builder *draft,
                   GError **error)
{
    const fps_block *decision = drafting->decision;
    const fps_signed_job *charter = drafting->tree->charter;
    g_autoptr(GArray) surveys = fps_site_profiles_new();
    for (size_t s = 0; s < decision->seals.count; s++)
        if (drafting->answers[s] != NULL)
            fps_site_profiles_add(surveys,
                                  charter->members.all.at[decision->seals.at[s].signer].name,
                                  g_bytes_ref(drafting->answers[s]));
    if (decision->seals.count - surveys->len > charter->mandate.faulty)
        return fps_block_builder_fail_too_many_faulty(drafting, "", error);
    if (!fps_site_profiles_merge(surveys, drafting->ledger->job, draft, error))
        return false;
    if (decision->seals.count - draft->plan.founders <= charter->mandate.faulty)
        return true;
    const struct fps_site_profile *odd = (void *)surveys->data;
    while (odd->mismatch == NULL)
        odd++;
    g_autofree char *reason = g_strdup_printf("site %s: %s", odd->site, odd->mismatch);
    return fps_block_builder_fail_too_many_faulty(drafting, reason, error);
}

/* From the draft's own memory to the replica's blobs. */
static bool hand_over(const struct fps_block_builder *drafting, const fps_plan_builder *draft,
                      struct fps_digest *digest, GError **error)
{
    g_autoptr(GBytes) blob = draft->blobs.get(draft->blobs.self, digest, error);
    return (blob != NULL || fps_error_recode(error, FPS_INVALID)) &&
           drafting->blobs.put(drafting->blobs.self, blob, digest, error);
}

static bool plant(const struct fps_block_builder *drafting, fps_plan_builder *draft, GError **error)
{
    fps_block *decision = drafting->decision;
    struct fps_table *table = draft->plan.tables.at;
    if (draft->plan.tables.count != 1 || table->type != FPS_F32)
        return fps_fail(error, FPS_INVALID, "a federation trains one table, by SGD");
    decision->cells = fps_table_cells(table);
    decision->slots = table->slots;
    g_autoptr(GBytes) plan = fps_plan_encode(&draft->plan);
    g_autoptr(GBytes) zeros =
        g_bytes_new_take(g_malloc0(fps_table_bytes(table)), fps_table_bytes(table));
    struct fps_model_node *root = fps_list_add(decision->nodes);
    *root = (struct fps_model_node){decision->parent, fps_signed_msgs_digest(&decision->seals),
                                    .weights = table->initial};
    const struct fps_blobs *blobs = &drafting->blobs;
    bool ok = (fps_digest_is_set(&table->initial)
                   ? hand_over(drafting, draft, &root->weights, error)
                   : blobs->put(blobs->self, zeros, &root->weights, error)) &&
              blobs->put(blobs->self, plan, fps_list_add(decision->fixtures), error);
    FPS_EACH (attachment, draft->plan.attachments) {
        *fps_list_add(decision->fixtures) = attachment->digest;
        ok = ok && hand_over(drafting, draft, &attachment->digest, error);
    }
    decision->head = fps_digest_of(root, sizeof *root);
    return ok;
}

static bool close_survey(const struct fps_block_builder *drafting, GError **error)
{
    const fps_job *job = drafting->ledger->job;
    g_autoptr(fps_plan_builder) draft = fps_plan_builder_new_in_memory();
    g_auto(fps_driver) driver = driver_of(drafting->decision);
    if (!start_draft(drafting, draft, error) || !settle(drafting, draft, error) ||
        !job->app->check_plan(job, &draft->plan, error) || !plant(drafting, draft, error) ||
        !job->app->next_round(job, &draft->plan, NULL, &driver, error))
        return fps_error_recode(error, FPS_FAILED); /* no blob that it lacks will ever come */
    note_driver(drafting->decision, &driver);
    return true;
}

/* The other items */

static bool load_plan(const struct fps_block_builder *drafting, GError **error)
{
    struct fps_plan *plan = &drafting->ledger->plan;
    if (plan->founders > 0)
        return true;
    g_autoptr(GBytes) blob =
        drafting->blobs.get(drafting->blobs.self, drafting->tree->fixtures.at, error);
    return blob != NULL && fps_plan_decode(blob, plan, error);
}

static bool close_item(const struct fps_block_builder *drafting, GError **error)
{
    const fps_tree *tree = drafting->tree;
    fps_block *decision = drafting->decision;
    if (decision->agenda == FPS_PHASE_CANCEL)
        return true;
    if (decision->agenda == FPS_PHASE_PROFILE)
        return close_survey(drafting, error);
    if (!load_plan(drafting, error))
        return false;
    if (decision->agenda == FPS_PHASE_UPDATES) {
        decision->next = FPS_PHASE_VOTE;
        return fps_block_builder_add_candidates(drafting, error);
    }
    decision->rounds++;
    if (decision->agenda == FPS_PHASE_SCORE)
        return fps_block_builder_sum(drafting, sizeof decision->totals, error) &&
               drive(drafting, tree->head, decision->totals, error);
    struct fps_vote vote = fps_tree_count_vote(tree, decision);
    decision->head = tree->twigs.at[vote.winner].id;
    if (decision->seals.count - vote.ballots > tree->charter->mandate.faulty)
        return fps_block_builder_fail_too_many_faulty(drafting, "their ballots are malformed",
                                                      error);
    return drive(drafting, vote.winner, tree->latest->totals, error);
}

static fps_block *begin(const fps_tree *tree, const fps_signed_msgs *seals)
{
    const fps_block *latest = tree->latest;
    fps_block *decision = g_atomic_rc_box_new0(fps_block);
    *decision = (fps_block){
        latest->height + 1,
        tree->last,
        seals->at->kind == FPS_MSG_CANCEL ? FPS_PHASE_CANCEL : latest->next,
        .head = latest->head,
        .next = FPS_PHASE_ENDED,
        .cells = latest->cells,
        .slots = latest->slots,
        .rounds = latest->rounds,
        .iterations = latest->iterations,
        .step = latest->step,
    };
    memcpy(decision->metrics, latest->metrics, sizeof decision->metrics);
    fps_list_copy(decision->seals, *seals);
    fps_list_copy(decision->notes, latest->notes);
    fps_list_reset(decision->subjects, seals->count);
    return decision;
}

/* It asks for all that are missing, and not only for the first. */
static bool gather(const struct fps_block_builder *drafting)
{
    const fps_block *decision = drafting->decision;
    bool has_all = true;
    for (size_t s = 0; decision->agenda != FPS_PHASE_CANCEL && s < decision->seals.count; s++) {
        const struct fps_signed_msg *seal = &decision->seals.at[s];
        g_autoptr(GBytes) subject = drafting->blobs.get(drafting->blobs.self, &seal->subject, NULL);
        has_all &= subject != NULL;
        if (subject != NULL &&
            (decision->agenda == FPS_PHASE_VOTE || seal->kind == FPS_MSG_SITE_ERROR))
            decision->subjects.at[s].data = g_bytes_ref(subject);
        if (seal->kind == FPS_MSG_ANSWER)
            drafting->answers[s] = g_steal_pointer(&subject);
    }
    return has_all;
}

GBytes *fps_state_machine_build_block(fps_state_machine *ledger, const fps_tree *tree,
                                      const fps_signed_msgs *seals, struct fps_blobs blobs)
{
    g_autoptr(fps_block) decision = begin(tree, seals);
    g_autofree GBytes **answers = g_new0(GBytes *, seals->count);
    struct fps_block_builder drafting = {ledger, tree, blobs, decision, answers};
    g_autoptr(GError) error = NULL;
    bool has_all = gather(&drafting);
    if (has_all && !close_item(&drafting, &error)) {
        decision->next = FPS_PHASE_ENDED;
        decision->error = g_strndup(error->message, 4096);
    }
    for (size_t s = 0; s < seals->count; s++)
        g_bytes_unref(answers[s]);
    if (!has_all || fps_error_status(error) == FPS_NOT_FOUND)
        return NULL;
    /* What is left out of an encoding depends on padding too, which decoding sets to zero. */
    g_autoptr(GBytes) rough = fps_wire_to_bytes(&fps_block_schema, decision);
    g_autoptr(fps_block) smooth = fps_block_parse(rough, NULL);
    return fps_wire_to_bytes(&fps_block_schema, smooth);
}
