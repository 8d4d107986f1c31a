#include "server/federation/state_machine.h"

#include "apps/api/site_data.h"
#include "common/model/penalty.h"

#include <math.h>
#include <string.h>

G_STATIC_ASSERT((int)FPS_BLOCK_METRICS == (int)FPS_MAX_METRICS);

/* Fixed, since a limit taken from each replica's own memory would make them disagree. */
#define MEM_BUDGET_BYTES (UINT64_C(8) << 30)

enum {

    MIN_COPIES = 32, /* candidates and gradients; it also keeps any blob below a gibibyte */
};

fps_state_machine *fps_state_machine_new(const fps_signed_job *signed_job, GError **error)
{
    const struct fps_job_spec *spec = &signed_job->spec;
    g_autoptr(fps_state_machine) state_machine = g_new0(fps_state_machine, 1);
    const fps_job *job = state_machine->job = fps_job_parse(spec->job, error);
    if (job == NULL)
        return NULL;
    if (job->federation.keep != spec->keep || job->aggregate.faulty.value != spec->faulty) {
        fps_set_error(error, FPS_INVALID,
                      "federation.keep or aggregate.faulty differs between the job's settings "
                      "and its signed spec");
        return NULL;
    }
    struct fps_plan plan = {0};
    bool ok = fps_federation_check_sites(job, spec->sites.count, error) &&
              fps_plan_decode(spec->plan, &plan, error) &&
              ((fps_plan_awaits_sites(&plan) && plan.units.count == FPS_MAX_SITES) ||
               fps_fail(error, FPS_INVALID, "the job's plan is not one for sites")) &&
              job->app->check_plan(job, &plan, error);
    fps_plan_clear(&plan);
    return ok ? g_steal_pointer(&state_machine) : NULL;
}

void fps_state_machine_free(fps_state_machine *state_machine)
{
    g_clear_pointer(&state_machine->job, fps_job_free);
    fps_plan_clear(&state_machine->plan);
    g_free(state_machine);
}

size_t fps_state_machine_min_statements(const fps_state_machine *state_machine,
                                        const fps_tree *tree)
{
    size_t enough = fps_signed_job_min_statements(tree->signed_job);
    return tree->latest->next <= FPS_PHASE_UPDATES ? MAX(enough, state_machine->job->min_workers)
                                                   : enough;
}

/* The app's driver */

/* A block holds the driver's scalars and then its solver state, without the zeros at the end. */
static struct fps_driver driver_of(const fps_block *block)
{
    struct fps_driver driver = {block->rounds, block->iterations, .step = block->step};
    memcpy(driver.metrics, block->metrics, sizeof driver.metrics);
    for (size_t i = 0; i < block->app_state.count; i++)
        *(i < FPS_DRIVER_SCALARS ? &driver.scalars[i] : fps_list_add(driver.solver_state)) =
            block->app_state.at[i];
    return driver;
}

static void store_driver(fps_block *block, const struct fps_driver *driver)
{
    block->iterations = driver->iterations;
    block->step = driver->step;
    memcpy(block->metrics, driver->metrics, sizeof block->metrics);
    fps_list_reset(block->app_state, FPS_DRIVER_SCALARS);
    memcpy(block->app_state.at, driver->scalars, sizeof driver->scalars);
    FPS_EACH (value, driver->solver_state)
        *fps_list_add(block->app_state) = *value;
    while (block->app_state.count > 0 && block->app_state.at[block->app_state.count - 1] == 0)
        block->app_state.count--;
    block->stop_reason = g_strdup(driver->stop_reason);
    block->next = driver->stop_reason != NULL ? FPS_PHASE_ENDED
                  : driver->step.sampled      ? FPS_PHASE_UPDATES
                                              : FPS_PHASE_SCORE;
}

/* Ends a round whose model is the tree node `head`. */
static bool drive(const struct fps_block_builder *block_builder, size_t head, const double *totals,
                  GError **error)
{
    const fps_state_machine *state_machine = block_builder->state_machine;
    const struct fps_tree_node *tree_node = &block_builder->tree->nodes.at[head];
    fps_block *block = block_builder->block;
    g_autoptr(GBytes) weights =
        block_builder->blobs.get(block_builder->blobs.self, &tree_node->model.weights, error);
    if (weights == NULL)
        return false;
    g_auto(fps_driver) driver = driver_of(block);
    driver.optimizer_stats = (struct fps_optimizer_stats){0};
    fps_penalty_measure(&state_machine->plan, &block->step.optimizer,
                        g_bytes_get_data(weights, NULL), 0,
                        g_bytes_get_size(weights) / fps_cell_bytes(state_machine->plan.tables.at),
                        &driver.optimizer_stats);
    if (!state_machine->job->app->next_round(state_machine->job, &state_machine->plan, totals,
                                             &driver, error))
        return false;
    store_driver(block, &driver);
    return true;
}

/* The profile phase */

static bool start_plan(const struct fps_block_builder *block_builder, fps_plan_builder *builder,
                       GError **error)
{
    const struct fps_job_spec *spec = &block_builder->tree->signed_job->spec;
    builder->mem_budget = (struct fps_mem_budget){
        "a replica, for each of its copies of the model",
        MEM_BUDGET_BYTES / (MIN_COPIES + spec->sites.count), .has_client = true};
    FPS_EACH (artifact, spec->artifacts) {
        struct fps_digest digest;
        if (!builder->blobs.put(builder->blobs.self, artifact->data, &digest, error))
            return false;
    }
    return fps_plan_decode(spec->plan, &builder->plan, error);
}

static bool merge_profiles(const struct fps_block_builder *block_builder, fps_plan_builder *builder,
                           GError **error)
{
    const fps_block *block = block_builder->block;
    const fps_signed_job *signed_job = block_builder->tree->signed_job;
    g_autoptr(GArray) profiles = fps_site_profiles_new();
    for (size_t s = 0; s < block->msgs.count; s++)
        if (block_builder->answers[s] != NULL)
            fps_site_profiles_add(profiles,
                                  signed_job->members.all.at[block->msgs.at[s].signer].name,
                                  g_bytes_ref(block_builder->answers[s]));
    if (block->msgs.count - profiles->len > signed_job->spec.faulty)
        return fps_block_builder_fail_too_many_faulty(block_builder, "", error);
    if (!fps_site_profiles_merge(profiles, block_builder->state_machine->job, builder, error))
        return false;
    if (block->msgs.count - builder->plan.initial_sites <= signed_job->spec.faulty)
        return true;
    const struct fps_site_profile *odd = (void *)profiles->data;
    while (odd->mismatch == NULL)
        odd++;
    g_autofree char *reason = g_strdup_printf("site %s: %s", odd->site, odd->mismatch);
    return fps_block_builder_fail_too_many_faulty(block_builder, reason, error);
}

/* Copies a blob from the plan builder's memory to the replica's blobs. */
static bool copy_blob(const struct fps_block_builder *block_builder,
                      const fps_plan_builder *builder, struct fps_digest *digest, GError **error)
{
    g_autoptr(GBytes) blob = builder->blobs.get(builder->blobs.self, digest, error);
    return (blob != NULL || fps_error_recode(error, FPS_INVALID)) &&
           block_builder->blobs.put(block_builder->blobs.self, blob, digest, error);
}

static bool add_root(const struct fps_block_builder *block_builder, fps_plan_builder *builder,
                     GError **error)
{
    fps_block *block = block_builder->block;
    struct fps_table *table = builder->plan.tables.at;
    if (builder->plan.tables.count != 1 || table->type != FPS_F32)
        return fps_fail(error, FPS_INVALID, "a federation trains one table, by SGD");
    block->cells = fps_table_cells(table);
    block->slots = table->slots;
    g_autoptr(GBytes) plan = fps_plan_encode(&builder->plan);
    g_autoptr(GBytes) zeros =
        g_bytes_new_take(g_malloc0(fps_table_bytes(table)), fps_table_bytes(table));
    struct fps_model_node *root = fps_list_add(block->nodes);
    *root = (struct fps_model_node){block->parent, fps_signed_msgs_digest(&block->msgs),
                                    .weights = table->initial};
    const struct fps_blobs *blobs = &block_builder->blobs;
    bool ok = (fps_digest_is_set(&table->initial)
                   ? copy_blob(block_builder, builder, &root->weights, error)
                   : blobs->put(blobs->self, zeros, &root->weights, error)) &&
              blobs->put(blobs->self, plan, fps_list_add(block->artifacts), error);
    FPS_EACH (artifact, builder->plan.artifacts) {
        *fps_list_add(block->artifacts) = artifact->digest;
        ok = ok && copy_blob(block_builder, builder, &artifact->digest, error);
    }
    block->head = fps_digest_of(root, sizeof *root);
    return ok;
}

static bool close_profile_phase(const struct fps_block_builder *block_builder, GError **error)
{
    const fps_job *job = block_builder->state_machine->job;
    g_autoptr(fps_plan_builder) builder = fps_plan_builder_new_in_memory();
    g_auto(fps_driver) driver = driver_of(block_builder->block);
    if (!start_plan(block_builder, builder, error) ||
        !merge_profiles(block_builder, builder, error) ||
        !job->app->check_plan(job, &builder->plan, error) ||
        !add_root(block_builder, builder, error) ||
        !job->app->next_round(job, &builder->plan, NULL, &driver, error))
        return fps_error_recode(error, FPS_FAILED); /* a blob that is missing here never arrives */
    store_driver(block_builder->block, &driver);
    return true;
}

/* The other phases */

static bool load_plan(const struct fps_block_builder *block_builder, GError **error)
{
    struct fps_plan *plan = &block_builder->state_machine->plan;
    if (plan->initial_sites > 0)
        return true;
    g_autoptr(GBytes) blob = block_builder->blobs.get(block_builder->blobs.self,
                                                      block_builder->tree->artifacts.at, error);
    return blob != NULL && fps_plan_decode(blob, plan, error);
}

static bool close_phase(const struct fps_block_builder *block_builder, GError **error)
{
    const fps_tree *tree = block_builder->tree;
    fps_block *block = block_builder->block;
    if (block->phase == FPS_PHASE_CANCEL)
        return true;
    if (block->phase == FPS_PHASE_PROFILE)
        return close_profile_phase(block_builder, error);
    if (!load_plan(block_builder, error))
        return false;
    if (block->phase == FPS_PHASE_UPDATES) {
        block->next = FPS_PHASE_VOTE;
        return fps_block_builder_add_candidates(block_builder, error);
    }
    block->rounds++;
    if (block->phase == FPS_PHASE_SCORE)
        return fps_block_builder_sum(block_builder, sizeof block->totals, error) &&
               drive(block_builder, tree->head, block->totals, error);
    struct fps_vote vote = fps_tree_count_vote(tree, block);
    block->head = tree->nodes.at[vote.winner].id;
    if (block->msgs.count - vote.ballots > tree->signed_job->spec.faulty)
        return fps_block_builder_fail_too_many_faulty(block_builder, "their ballots are malformed",
                                                      error);
    return drive(block_builder, vote.winner, tree->latest->totals, error);
}

static fps_block *new_block(const fps_tree *tree, const fps_signed_msgs *msgs)
{
    const fps_block *latest = tree->latest;
    fps_block *block = g_atomic_rc_box_new0(fps_block);
    *block = (fps_block){
        latest->height + 1,
        tree->last,
        msgs->at->kind == FPS_MSG_CANCEL ? FPS_PHASE_CANCEL : latest->next,
        .head = latest->head,
        .next = FPS_PHASE_ENDED,
        .cells = latest->cells,
        .slots = latest->slots,
        .rounds = latest->rounds,
        .iterations = latest->iterations,
        .step = latest->step,
    };
    memcpy(block->metrics, latest->metrics, sizeof block->metrics);
    fps_list_copy(block->msgs, *msgs);
    fps_list_copy(block->app_state, latest->app_state);
    fps_list_reset(block->subjects, msgs->count);
    return block;
}

/* Requests every missing statement, and not only the first. */
static bool load_statements(const struct fps_block_builder *block_builder)
{
    const fps_block *block = block_builder->block;
    bool has_all = true;
    for (size_t s = 0; block->phase != FPS_PHASE_CANCEL && s < block->msgs.count; s++) {
        const struct fps_signed_msg *msg = &block->msgs.at[s];
        g_autoptr(GBytes) subject =
            block_builder->blobs.get(block_builder->blobs.self, &msg->subject, NULL);
        has_all &= subject != NULL;
        if (subject != NULL && (block->phase == FPS_PHASE_VOTE || msg->kind == FPS_MSG_SITE_ERROR))
            block->subjects.at[s].data = g_bytes_ref(subject);
        if (msg->kind == FPS_MSG_ANSWER)
            block_builder->answers[s] = g_steal_pointer(&subject);
    }
    return has_all;
}

GBytes *fps_state_machine_build_block(fps_state_machine *state_machine, const fps_tree *tree,
                                      const fps_signed_msgs *msgs, struct fps_blobs blobs)
{
    g_autoptr(fps_block) block = new_block(tree, msgs);
    g_autofree GBytes **answers = g_new0(GBytes *, msgs->count);
    struct fps_block_builder block_builder = {state_machine, tree, blobs, block, answers};
    g_autoptr(GError) error = NULL;
    bool has_all = load_statements(&block_builder);
    if (has_all && !close_phase(&block_builder, &error)) {
        block->next = FPS_PHASE_ENDED;
        /* Replicas must agree on this text, so rewording it sets their versions apart. */
        block->error = g_strndup(error->message, 4096);
    }
    for (size_t s = 0; s < msgs->count; s++)
        g_bytes_unref(answers[s]);
    if (!has_all || fps_error_status(error) == FPS_NOT_FOUND)
        return NULL;
    /* What is left out of an encoding depends on padding too, which decoding sets to zero. */
    g_autoptr(GBytes) encoded = fps_wire_to_bytes(&fps_block_schema, block);
    g_autoptr(fps_block) normalized = fps_block_parse(encoded, NULL);
    return fps_wire_to_bytes(&fps_block_schema, normalized);
}
