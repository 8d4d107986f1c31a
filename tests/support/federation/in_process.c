#include "tests/support/federation/in_process.h"

#include "apps/api/site_data.h"
#include "apps/learn/steps.h"
#include "common/base/parallel.h"

#include <stdlib.h>

static void exit_unless(bool ok, GError *const *error)
{
    if (ok)
        return;
    g_printerr("%s\n", *error != NULL ? (*error)->message : "a blob is missing");
    exit(EXIT_FAILURE);
}

in_process_federation *in_process_new(const char *const *paths)
{
    in_process_federation *federation = g_new0(in_process_federation, 1);
    federation->paths = g_strdupv((char **)paths);
    federation->sites = g_strv_length(federation->paths);
    federation->blobs =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    for (size_t m = 0; m <= IN_PROCESS_REPLICAS + federation->sites; m++) {
        struct fps_digest seed = fps_auth_nonce();
        struct fps_identity *identity = &federation->identities[m];
        crypto_sign_seed_keypair(identity->key.bytes, identity->secret, seed.bytes);
        enum fps_member_role role = m < IN_PROCESS_REPLICAS                       ? FPS_REPLICA
                                    : m < IN_PROCESS_REPLICAS + federation->sites ? FPS_SITE
                                                                                  : FPS_SUBMITTER;
        g_autofree char *name = g_strdup_printf("%s%02zu", fps_member_role_names[role], m);
        GError *error = NULL;
        exit_unless(fps_members_add(&federation->members,
                                    (struct fps_member){name, role, .key = identity->key}, &error),
                    &error);
    }
    return federation;
}

static void end_job(in_process_federation *federation)
{
    for (size_t s = 0; s < federation->sites; s++) {
        g_clear_pointer(&federation->trainers[s], fps_local_trainer_free);
        g_clear_pointer(&federation->answers[s], g_bytes_unref);
    }
    g_clear_pointer(&federation->state_machine, fps_state_machine_free);
    g_clear_pointer(&federation->tree, fps_tree_free);
    fps_plan_clear(&federation->plan);
}

void in_process_free(in_process_federation *federation)
{
    end_job(federation);
    for (size_t s = 0; s < federation->sites; s++) {
        g_bytes_unref(federation->profiles[s]);
        g_bytes_unref(federation->units[s]);
    }
    g_hash_table_unref(federation->blobs);
    fps_members_clear(&federation->members);
    g_strfreev(federation->paths);
    g_free(federation);
}

fps_local_member in_process_member(const in_process_federation *federation, size_t member)
{
    return (fps_local_member){federation->members, federation->identities[member], .self = member};
}

void in_process_start(in_process_federation *federation, const char *job_text, const char *folder)
{
    end_job(federation);
    GError *error = NULL;
    g_autoptr(fps_job) job = fps_job_parse(job_text, &error);
    g_autoptr(fps_plan_builder) builder = fps_plan_builder_new_in_memory();
    exit_unless(job != NULL && job->app->prepare(job, &(struct fps_data){0}, builder, &error),
                &error);
    struct fps_job_spec spec = {.job = fps_job_resolved(job),
                                .plan = fps_plan_encode(&builder->plan),
                                .faulty = job->aggregate.faulty.value,
                                .keep = job->federation.keep};
    for (size_t s = 0; s < federation->sites; s++)
        *fps_list_add(spec.sites) = IN_PROCESS_REPLICAS + s;
    fps_local_member submitter =
        in_process_member(federation, IN_PROCESS_REPLICAS + federation->sites);
    g_autoptr(GBytes) signed_job = fps_signed_job_create(&submitter, spec);
    fps_wire_clear(&fps_job_spec_schema, &spec);
    exit_unless((federation->tree = fps_tree_open(folder, signed_job, FPS_UNSYNCED, &error)) !=
                        NULL &&
                    (federation->state_machine =
                         fps_state_machine_new(federation->tree->signed_job, &error)) != NULL,
                &error);
}

/* The sites */

static bool read_site(in_process_federation *federation, size_t site, GBytes *schema,
                      GError **error)
{
    const fps_job *job = federation->state_machine->job;
    struct fps_data data = {0};
    struct fps_site_unit unit = {0};
    bool ok = fps_site_open_data(job, federation->paths[site],
                                 (struct fps_resources){1, 1 << 30, g_get_tmp_dir()}, &data, error);
    if (ok && schema == NULL)
        ok = (federation->profiles[site] = job->app->sites->profile(job, &data, error)) != NULL;
    else if (ok && (ok = job->app->sites->load(job, &data, schema, &unit, error)))
        federation->units[site] = unit.input;
    fps_data_clear(&data);
    return ok;
}

static bool start_trainer(in_process_federation *federation, size_t site, GError **error)
{
    g_autoptr(GBytes) schema =
        fps_tree_get(federation->tree, &federation->plan.artifacts.at->digest, error);
    return schema != NULL &&
           (federation->units[site] != NULL || read_site(federation, site, schema, error)) &&
           (federation->trainers[site] = fps_local_trainer_new(
                federation->state_machine->job, &federation->plan, federation->units[site], site,
                &federation->never_stopping, error)) != NULL;
}

static GBytes *weights_of(const in_process_federation *federation, size_t tree_node)
{
    GError *error = NULL;
    GBytes *weights = fps_tree_get(federation->tree,
                                   &federation->tree->nodes.at[tree_node].model.weights, &error);
    exit_unless(weights != NULL, &error);
    return weights;
}

static GBytes *vote(const in_process_federation *federation, size_t site, GError **error)
{
    size_t nodes[FPS_MAX_CANDIDATES], count = fps_tree_candidates(federation->tree, nodes);
    struct fps_ballot ballot = {0};
    for (size_t c = 0; c < count; c++) {
        g_autoptr(GBytes) weights = weights_of(federation, nodes[c]);
        if (!fps_local_trainer_evaluate(federation->trainers[site], weights, &ballot.losses[c],
                                        error))
            return NULL;
    }
    return g_bytes_new(&ballot, fps_ballot_bytes(count));
}

/* A site whose training has diverged gives no answer. */
static bool compute_answer(void *context, size_t site, G_GNUC_UNUSED unsigned thread,
                           GError **error)
{
    in_process_federation *federation = context;
    const fps_block *latest = federation->tree->latest;
    g_clear_pointer(&federation->answers[site], g_bytes_unref);
    if (latest->next == FPS_PHASE_PROFILE) {
        if (federation->profiles[site] == NULL && !read_site(federation, site, NULL, error))
            return false;
        federation->answers[site] = g_bytes_ref(federation->profiles[site]);
        return true;
    }
    if (federation->trainers[site] == NULL && !start_trainer(federation, site, error))
        return false;
    g_autoptr(GBytes) weights = weights_of(federation, federation->tree->head);
    federation->answers[site] =
        latest->next == FPS_PHASE_VOTE
            ? vote(federation, site, NULL)
            : fps_local_trainer_step(federation->trainers[site], &latest->step, latest->rounds,
                                     weights, NULL);
    if (federation->answers[site] == NULL)
        federation->answers[site] = g_bytes_new(NULL, 0);
    return true;
}

void in_process_compute_answers(in_process_federation *federation)
{
    GError *error = NULL;
    if (federation->tree->artifacts.count > 0 && federation->plan.initial_sites == 0) {
        g_autoptr(GBytes) plan =
            fps_tree_get(federation->tree, federation->tree->artifacts.at, &error);
        exit_unless(plan != NULL && fps_plan_decode(plan, &federation->plan, &error), &error);
    }
    exit_unless(
        fps_parallel_for(federation->sites, fps_core_count(), compute_answer, federation, &error),
        &error);
}

void *in_process_answer(const in_process_federation *federation, size_t site)
{
    return (void *)g_bytes_get_data(federation->answers[site], NULL);
}

/* The replicas */

static bool put(void *self, GBytes *blob, struct fps_digest *digest, GError **error)
{
    *digest = fps_digest_of_bytes(blob);
    return fps_tree_put(((in_process_federation *)self)->tree, digest, blob, error);
}

static GBytes *get(void *self, const struct fps_digest *digest, GError **error)
{
    const in_process_federation *federation = self;
    GBytes *answer = g_hash_table_lookup(federation->blobs, fps_digest_text(digest).hex);
    return answer != NULL ? g_bytes_ref(answer) : fps_tree_get(federation->tree, digest, error);
}

GBytes *in_process_build_block(in_process_federation *federation)
{
    fps_signed_msgs msgs = {0};
    g_hash_table_remove_all(federation->blobs);
    for (size_t s = 0; s < federation->sites; s++) {
        if (federation->answers[s] == NULL)
            continue;
        struct fps_digest digest = fps_digest_of_bytes(federation->answers[s]);
        fps_local_member site = in_process_member(federation, IN_PROCESS_REPLICAS + s);
        *fps_list_add(msgs) = fps_tree_new_msg(federation->tree, FPS_MSG_ANSWER, &digest);
        fps_signed_msg_sign(&msgs.at[msgs.count - 1], &site);
        g_hash_table_insert(federation->blobs, g_strdup(fps_digest_text(&digest).hex),
                            g_bytes_ref(federation->answers[s]));
    }
    GBytes *block = fps_state_machine_build_block(federation->state_machine, federation->tree,
                                                  &msgs, (struct fps_blobs){put, get, federation});
    fps_list_clear(msgs);
    exit_unless(block != NULL, &(GError *){NULL});
    return block;
}

GBytes *in_process_sign_block(const in_process_federation *federation, GBytes *block,
                              size_t signers)
{
    struct fps_committed_block committed = {.block = block};
    struct fps_digest digest = fps_digest_of_bytes(block);
    for (size_t r = 0; r < signers; r++) {
        fps_local_member replica = in_process_member(federation, r);
        *fps_list_add(committed.precommits) =
            fps_tree_new_msg(federation->tree, FPS_MSG_PRECOMMIT, &digest);
        fps_signed_msg_sign(&committed.precommits.at[r], &replica);
    }
    GBytes *bytes = fps_wire_to_bytes(&fps_committed_block_schema, &committed);
    fps_list_clear(committed.precommits);
    return bytes;
}

void in_process_commit(in_process_federation *federation)
{
    g_autoptr(GBytes) block = in_process_build_block(federation);
    g_autoptr(GBytes) committed = in_process_sign_block(federation, block, 3);
    GError *error = NULL;
    exit_unless(fps_tree_append(federation->tree, committed, &error), &error);
}

void in_process_run(in_process_federation *federation, in_process_tamper_fn *tamper,
                    const void *context)
{
    while (!fps_tree_is_over(federation->tree)) {
        in_process_compute_answers(federation);
        if (tamper != NULL)
            tamper(federation, context);
        in_process_commit(federation);
    }
}

double in_process_accuracy(in_process_federation *federation, size_t first_site, size_t end_site)
{
    struct fps_step step = {FPS_KIND_SCORE, .tables = {{.read = true}}};
    g_autoptr(GBytes) weights = weights_of(federation, federation->tree->head);
    double correct = 0, tested = 0;
    for (size_t s = first_site; s < end_site; s++) {
        GError *error = NULL;
        g_autoptr(GBytes) answer =
            fps_local_trainer_step(federation->trainers[s], &step, 0, weights, &error);
        exit_unless(answer != NULL, &error);
        correct += ((const double *)g_bytes_get_data(answer, NULL))[FPS_TOTAL_CORRECT];
        tested += ((const double *)g_bytes_get_data(answer, NULL))[FPS_TOTAL_TESTED];
    }
    return correct / tested;
}
