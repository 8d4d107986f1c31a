#include "tests/support/federation/in_process.h"

#include "apps/api/site_data.h"
#include "apps/learn/steps.h"
#include "common/base/parallel.h"

#include <stdlib.h>

static void insist(bool ok, GError *const *error)
{
    if (ok)
        return;
    g_printerr("%s\n", *error != NULL ? (*error)->message : "a blob is missing");
    exit(EXIT_FAILURE);
}

assembly *assembly_new(const char *const *paths)
{
    assembly *all = g_new0(assembly, 1);
    all->paths = g_strdupv((char **)paths);
    all->sites = g_strv_length(all->paths);
    all->blobs =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    for (size_t m = 0; m <= ASSEMBLY_REPLICAS + all->sites; m++) {
        struct fps_digest seed = fps_auth_nonce();
        struct fps_identity *identity = &all->identities[m];
        crypto_sign_seed_keypair(identity->key.bytes, identity->secret, seed.bytes);
        enum fps_member_role role = m < ASSEMBLY_REPLICAS                ? FPS_REPLICA
                                    : m < ASSEMBLY_REPLICAS + all->sites ? FPS_SITE
                                                                         : FPS_SUBMITTER;
        g_autofree char *name = g_strdup_printf("%s%02zu", fps_member_role_names[role], m);
        GError *error = NULL;
        insist(fps_members_add(&all->members, (struct fps_member){name, role, .key = identity->key},
                               &error),
               &error);
    }
    return all;
}

static void end_job(assembly *all)
{
    for (size_t s = 0; s < all->sites; s++) {
        g_clear_pointer(&all->labours[s], fps_local_trainer_free);
        g_clear_pointer(&all->answers[s], g_bytes_unref);
    }
    g_clear_pointer(&all->ledger, fps_state_machine_free);
    g_clear_pointer(&all->tree, fps_tree_free);
    fps_plan_clear(&all->plan);
}

void assembly_free(assembly *all)
{
    end_job(all);
    for (size_t s = 0; s < all->sites; s++) {
        g_bytes_unref(all->surveys[s]);
        g_bytes_unref(all->units[s]);
    }
    g_hash_table_unref(all->blobs);
    fps_members_clear(&all->members);
    g_strfreev(all->paths);
    g_free(all);
}

fps_local_member assembly_party(const assembly *all, size_t member)
{
    return (fps_local_member){all->members, all->identities[member], .self = member};
}

void assembly_start(assembly *all, const char *job_text, const char *folder)
{
    end_job(all);
    GError *error = NULL;
    g_autoptr(fps_job) job = fps_job_parse(job_text, &error);
    g_autoptr(fps_plan_builder) builder = fps_plan_builder_new_in_memory();
    insist(job != NULL && job->app->prepare(job, &(struct fps_data){0}, builder, &error), &error);
    struct fps_job_spec spec = {.job = fps_job_resolved(job),
                                .plan = fps_plan_encode(&builder->plan),
                                .faulty = job->aggregate.faulty.value,
                                .keep = job->federation.keep};
    for (size_t s = 0; s < all->sites; s++)
        *fps_list_add(spec.sites) = ASSEMBLY_REPLICAS + s;
    fps_local_member submitter = assembly_party(all, ASSEMBLY_REPLICAS + all->sites);
    g_autoptr(GBytes) signed_job = fps_signed_job_create(&submitter, spec);
    fps_wire_clear(&fps_job_spec_schema, &spec);
    insist((all->tree = fps_tree_open(folder, signed_job, FPS_UNSYNCED, &error)) != NULL &&
               (all->ledger = fps_state_machine_new(all->tree->signed_job, &error)) != NULL,
           &error);
}

/* The sites */

static bool read_site(assembly *all, size_t site, GBytes *agreement, GError **error)
{
    const fps_job *job = all->ledger->job;
    struct fps_data data = {0};
    struct fps_site_unit unit = {0};
    bool ok = fps_site_open_data(job, all->paths[site],
                                 (struct fps_resources){1, 1 << 30, g_get_tmp_dir()}, &data, error);
    if (ok && agreement == NULL)
        ok = (all->surveys[site] = job->app->sites->profile(job, &data, error)) != NULL;
    else if (ok && (ok = job->app->sites->load(job, &data, agreement, &unit, error)))
        all->units[site] = unit.input;
    fps_data_clear(&data);
    return ok;
}

static bool enrol(assembly *all, size_t site, GError **error)
{
    g_autoptr(GBytes) agreement = fps_tree_get(all->tree, &all->plan.artifacts.at->digest, error);
    return agreement != NULL &&
           (all->units[site] != NULL || read_site(all, site, agreement, error)) &&
           (all->labours[site] = fps_local_trainer_new(
                all->ledger->job, &all->plan, all->units[site], site, &all->never, error)) != NULL;
}

static GBytes *weights_of(const assembly *all, size_t tree_node)
{
    GError *error = NULL;
    GBytes *weights =
        fps_tree_get(all->tree, &all->tree->nodes.at[tree_node].model.weights, &error);
    insist(weights != NULL, &error);
    return weights;
}

static GBytes *vote(const assembly *all, size_t site, GError **error)
{
    size_t nodes[FPS_MAX_CANDIDATES], count = fps_tree_candidates(all->tree, nodes);
    struct fps_ballot ballot = {0};
    for (size_t c = 0; c < count; c++) {
        g_autoptr(GBytes) weights = weights_of(all, nodes[c]);
        if (!fps_local_trainer_evaluate(all->labours[site], weights, &ballot.losses[c], error))
            return NULL;
    }
    return g_bytes_new(&ballot, fps_ballot_bytes(count));
}

/* A site whose training has diverged gives no answer. */
static bool ask_site(void *context, size_t site, G_GNUC_UNUSED unsigned thread, GError **error)
{
    assembly *all = context;
    const fps_block *latest = all->tree->latest;
    g_clear_pointer(&all->answers[site], g_bytes_unref);
    if (latest->next == FPS_PHASE_PROFILE) {
        if (all->surveys[site] == NULL && !read_site(all, site, NULL, error))
            return false;
        all->answers[site] = g_bytes_ref(all->surveys[site]);
        return true;
    }
    if (all->labours[site] == NULL && !enrol(all, site, error))
        return false;
    g_autoptr(GBytes) weights = weights_of(all, all->tree->head);
    all->answers[site] = latest->next == FPS_PHASE_VOTE
                             ? vote(all, site, NULL)
                             : fps_local_trainer_step(all->labours[site], &latest->step,
                                                      latest->rounds, weights, NULL);
    if (all->answers[site] == NULL)
        all->answers[site] = g_bytes_new(NULL, 0);
    return true;
}

void assembly_ask(assembly *all)
{
    GError *error = NULL;
    if (all->tree->artifacts.count > 0 && all->plan.initial_sites == 0) {
        g_autoptr(GBytes) plan = fps_tree_get(all->tree, all->tree->artifacts.at, &error);
        insist(plan != NULL && fps_plan_decode(plan, &all->plan, &error), &error);
    }
    insist(fps_parallel_for(all->sites, fps_core_count(), ask_site, all, &error), &error);
}

void *assembly_answer(const assembly *all, size_t site)
{
    return (void *)g_bytes_get_data(all->answers[site], NULL);
}

/* The replicas */

static bool put(void *self, GBytes *blob, struct fps_digest *digest, GError **error)
{
    *digest = fps_digest_of_bytes(blob);
    return fps_tree_put(((assembly *)self)->tree, digest, blob, error);
}

static GBytes *get(void *self, const struct fps_digest *digest, GError **error)
{
    const assembly *all = self;
    GBytes *answer = g_hash_table_lookup(all->blobs, fps_digest_text(digest).hex);
    return answer != NULL ? g_bytes_ref(answer) : fps_tree_get(all->tree, digest, error);
}

GBytes *assembly_draw_up(assembly *all)
{
    fps_signed_msgs msgs = {0};
    g_hash_table_remove_all(all->blobs);
    for (size_t s = 0; s < all->sites; s++) {
        if (all->answers[s] == NULL)
            continue;
        struct fps_digest digest = fps_digest_of_bytes(all->answers[s]);
        fps_local_member site = assembly_party(all, ASSEMBLY_REPLICAS + s);
        *fps_list_add(msgs) = fps_tree_new_msg(all->tree, FPS_MSG_ANSWER, &digest);
        fps_signed_msg_sign(&msgs.at[msgs.count - 1], &site);
        g_hash_table_insert(all->blobs, g_strdup(fps_digest_text(&digest).hex),
                            g_bytes_ref(all->answers[s]));
    }
    GBytes *block = fps_state_machine_build_block(all->ledger, all->tree, &msgs,
                                                  (struct fps_blobs){put, get, all});
    fps_list_clear(msgs);
    insist(block != NULL, &(GError *){NULL});
    return block;
}

GBytes *assembly_rule(const assembly *all, GBytes *block, size_t signers)
{
    struct fps_committed_block committed = {.block = block};
    struct fps_digest digest = fps_digest_of_bytes(block);
    for (size_t r = 0; r < signers; r++) {
        fps_local_member replica = assembly_party(all, r);
        *fps_list_add(committed.precommits) =
            fps_tree_new_msg(all->tree, FPS_MSG_PRECOMMIT, &digest);
        fps_signed_msg_sign(&committed.precommits.at[r], &replica);
    }
    GBytes *bytes = fps_wire_to_bytes(&fps_committed_block_schema, &committed);
    fps_list_clear(committed.precommits);
    return bytes;
}

void assembly_decide(assembly *all)
{
    g_autoptr(GBytes) block = assembly_draw_up(all);
    g_autoptr(GBytes) committed = assembly_rule(all, block, 3);
    GError *error = NULL;
    insist(fps_tree_append(all->tree, committed, &error), &error);
}

void assembly_run(assembly *all, assembly_lie *lie, const void *context)
{
    while (!fps_tree_is_over(all->tree)) {
        assembly_ask(all);
        if (lie != NULL)
            lie(all, context);
        assembly_decide(all);
    }
}

double assembly_accuracy(assembly *all, size_t first_site, size_t end_site)
{
    struct fps_step step = {FPS_KIND_SCORE, .tables = {{.read = true}}};
    g_autoptr(GBytes) weights = weights_of(all, all->tree->head);
    double right = 0, tested = 0;
    for (size_t s = first_site; s < end_site; s++) {
        GError *error = NULL;
        g_autoptr(GBytes) answer =
            fps_local_trainer_step(all->labours[s], &step, 0, weights, &error);
        insist(answer != NULL, &error);
        right += ((const double *)g_bytes_get_data(answer, NULL))[FPS_TOTAL_CORRECT];
        tested += ((const double *)g_bytes_get_data(answer, NULL))[FPS_TOTAL_TESTED];
    }
    return right / tested;
}
