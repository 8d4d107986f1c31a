/* Tests a federation's model tree: the blocks that it accepts and refuses, the sites' votes, and
 * its log file. */
#include "tests/support/data/gaussian_blobs.h"
#include "tests/support/federation/byzantine_sites.h"

#include <math.h>

enum {
    SITES = 7,
    FAULTY = 2,
};

static in_process_federation *start(const char *members, const char *folder)
{
    const char *paths[SITES + 1] = {0};
    for (unsigned s = 0; s < SITES; s++)
        paths[s] = gaussian_blobs_write(test_format("site%u.csv", s), 300, "abcd");
    in_process_federation *federation = in_process_new(paths);
    in_process_start(
        federation,
        gaussian_blobs_job("linear",
                           test_format("'input': {'dataset': 'd', 'format': 'csv'}, 'test': "
                                       "{'holdout_every': 4}, 'iterations': 8, %s",
                                       members)),
        folder);
    return federation;
}

#define VOTING                                                                                     \
    "'aggregate': {'rule': 'clipped', 'faulty': 2}, "                                              \
    "'federation': {'candidates': ['mean', 'median'], 'keep': 3}"

static void run_until(in_process_federation *federation, size_t rounds, enum fps_phase phase)
{
    for (in_process_compute_answers(federation);
         federation->tree->rounds.count < rounds || federation->tree->latest->next != phase;
         in_process_compute_answers(federation))
        in_process_commit(federation);
}

static const struct byzantine_sites attacks[] = {
    {FAULTY, BYZANTINE_SIGN_FLIP, .strength = 10},
    {FAULTY, BYZANTINE_INNER_PRODUCT, .strength = 2},
    {FAULTY, BYZANTINE_LITTLE_IS_ENOUGH, .strength = 1.5},
    {FAULTY, .attack = BYZANTINE_NAN},
};

START_TEST(sites_that_collude_change_little)
{
    g_autoptr(in_process_federation) federation = start(VOTING, NULL);
    in_process_run(federation, byzantine_sites_tamper, &attacks[_i]);
    ck_assert(fps_tree_has_succeeded(federation->tree));
    ck_assert_double_gt(in_process_accuracy(federation, 0, SITES), 0.88);
    ck_assert_double_eq_tol(federation->tree->latest->metrics[1],
                            in_process_accuracy(federation, 0, SITES), 0.04);
    FPS_EACH (round, federation->tree->rounds)
        ck_assert(!round->rolled_back);
}
END_TEST

START_TEST(the_head_stays_when_every_candidate_is_worse)
{
    g_autoptr(in_process_federation) federation =
        start("'aggregate': {'faulty': 2}, 'federation': {'keep': 3}", NULL);
    in_process_run(federation, byzantine_sites_tamper, &attacks[0]);
    ck_assert_uint_gt(federation->tree->nodes.count, 4);
    ck_assert_uint_eq(federation->tree->head, 0);
}
END_TEST

/* With n−f ballots, two of five come from Byzantine sites. */
START_TEST(byzantine_sites_cannot_steer_a_vote)
{
    g_autoptr(in_process_federation) federation = start(VOTING, NULL);
    run_until(federation, 1, FPS_PHASE_VOTE);
    size_t favourite = federation->tree->fresh + 1;
    const double false_losses[] = {-INFINITY, NAN, 0, 1e300};
    for (size_t s = 0; s < SITES - FAULTY; s++) {
        struct fps_ballot ballot = {.losses = {10 * (double)s + 1, 10 * (double)s + 0.9,
                                               10 * (double)s + 0.5, 10 * (double)s + 2}};
        if (s < FAULTY)
            ballot =
                (struct fps_ballot){.losses = {1, false_losses[_i], false_losses[3 - _i], -1e300}};
        memcpy(in_process_answer(federation, s), &ballot, fps_ballot_bytes(4));
    }
    for (size_t s = SITES - FAULTY; s < SITES; s++)
        g_clear_pointer(&federation->answers[s], g_bytes_unref);
    in_process_commit(federation);
    ck_assert_uint_eq(federation->tree->head, favourite);
}
END_TEST

static void vote_to_roll_back(in_process_federation *federation, size_t tree_node, size_t voters)
{
    run_until(federation, federation->tree->rounds.count, FPS_PHASE_VOTE);
    for (size_t s = 0; s < voters; s++)
        *(struct fps_digest *)in_process_answer(federation, s) =
            federation->tree->nodes.at[tree_node].id;
    in_process_commit(federation);
}

START_TEST(a_majority_of_sites_rolls_back_to_a_kept_ancestor)
{
    g_autoptr(in_process_federation) federation =
        start(VOTING ", 'params': {'optimizer': 'momentum'}", test_path("t"));
    run_until(federation, 4, FPS_PHASE_UPDATES);
    const struct fps_tree_node *own = &federation->tree->nodes.at[federation->tree->fresh];
    ck_assert(fps_digest_is_set(&own->model.slots) &&
              fps_digest_equal(&own->model.slots, &own[1].model.slots));
    vote_to_roll_back(federation, 0, SITES);
    ck_assert_msg(!federation->tree->rounds.at[4].rolled_back, "the root is no longer kept");
    vote_to_roll_back(federation, federation->tree->nodes.at[federation->tree->head].parent,
                      SITES / 2);
    ck_assert(!federation->tree->rounds.at[5].rolled_back);

    size_t ancestor = federation->tree->nodes.at[federation->tree->head].parent;
    ck_assert(fps_tree_request_rollback(federation->tree, ancestor, NULL));
    struct fps_digest requested = fps_tree_requested_rollback(federation->tree);
    ck_assert_uint_eq(fps_tree_find(federation->tree, &requested), ancestor);
    vote_to_roll_back(federation, ancestor, SITES / 2 + 1);
    ck_assert_uint_eq(federation->tree->head, ancestor);
    requested = fps_tree_requested_rollback(federation->tree);
    ck_assert(!fps_digest_is_set(&requested));
    in_process_run(federation, NULL, NULL);
    ck_assert_uint_eq(federation->tree->nodes.at[federation->tree->nodes.count - 1].parent,
                      ancestor);
}
END_TEST

START_TEST(old_weights_are_pruned_and_their_hashes_stay)
{
    g_autoptr(in_process_federation) federation = start(VOTING, test_path("t"));
    in_process_run(federation, NULL, NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(fps_tree) seen = fps_tree_open_readonly(test_path("t"), &error);
    assert_ok(seen != NULL, error);
    ck_assert_uint_eq(seen->nodes.count, 1 + 3 * seen->rounds.count);
    ck_assert(fps_digest_equal(&seen->last, &federation->tree->last));
    size_t heads = 0;
    FPS_EACH (tree_node, seen->nodes) {
        bool is_kept = fps_tree_has(seen, &tree_node->model.weights);
        heads += is_kept && tree_node->was_head;
        ck_assert(!is_kept || tree_node->was_head || tree_node->model.round == seen->rounds.count);
    }
    ck_assert_uint_eq(heads, 3);
    ck_assert(!fps_tree_has(seen, &seen->nodes.at->model.weights));
}
END_TEST

/* Forged blocks, which are refused even with the signatures of all replicas */

static void sign_again(const in_process_federation *federation, struct fps_signed_msg *msg,
                       size_t member)
{
    fps_local_member local_member = in_process_member(federation, member);
    fps_signed_msg_sign(msg, &local_member);
}

static const char *forge(const in_process_federation *federation, fps_block *block, int how)
{
    struct fps_signed_msg *msg = block->msgs.at;
    struct fps_digest *bindings[] = {&msg->job, &msg->parent};
    if (how < 2)
        bindings[how]->bytes[0] ^= 1;
    msg->round += how == 2;
    msg->height += how == 3;
    if (how < 5) {
        sign_again(federation, msg, how == 4 ? 0 : msg->signer);
        return "not signed for this job and height";
    }
    switch (how) {
    case 5:
        msg->signature.bytes[0] ^= 1;
        return "not signed for this job and height";
    case 6:
        msg[1] = *msg;
        return "counts a member twice";
    case 7:
        block->msgs.count = SITES - FAULTY - 1;
        return "too few statements";
    case 8:
        block->head = federation->tree->nodes.at->id;
        return "not the one that the ballots choose";
    case 9:
        g_bytes_unref(block->subjects.at->data);
        block->subjects.at->data = g_bytes_new_take(g_malloc0(64), 64);
        return "not the one that was signed";
    case 10:
        block->next = FPS_PHASE_VOTE;
        return "its next phase or its count of rounds is wrong";
    default:
        block->parent.bytes[0] ^= 1;
        return "does not follow";
    }
}

static void assert_refuses(const in_process_federation *federation, GBytes *committed,
                           const char *why)
{
    uint64_t height = federation->tree->latest->height;
    g_autoptr(GError) error = NULL;
    ck_assert(!fps_tree_append(federation->tree, committed, &error));
    assert_error(error, FPS_INVALID, why);
    ck_assert_uint_eq(federation->tree->latest->height, height);
}

static void assert_refuses_block(const in_process_federation *federation, const fps_block *block,
                                 const char *why)
{
    g_autoptr(GBytes) forged = fps_wire_to_bytes(&fps_block_schema, block);
    g_autoptr(GBytes) committed = in_process_sign_block(federation, forged, IN_PROCESS_REPLICAS);
    assert_refuses(federation, committed, why);
}

START_TEST(a_forged_vote_is_refused)
{
    g_autoptr(in_process_federation) federation = start(VOTING, NULL);
    run_until(federation, 1, FPS_PHASE_VOTE);
    g_autoptr(GBytes) honest = in_process_build_block(federation);
    g_autoptr(fps_block) block = fps_block_parse(honest, NULL);
    const char *why = forge(federation, block, _i);
    assert_refuses_block(federation, block, why);
}
END_TEST

START_TEST(a_node_must_be_linked_to_the_head_and_its_updates)
{
    g_autoptr(in_process_federation) federation = start(VOTING, NULL);
    run_until(federation, 1, FPS_PHASE_UPDATES);
    g_autoptr(GBytes) honest = in_process_build_block(federation);
    g_autoptr(fps_block) block = fps_block_parse(honest, NULL);
    (_i == 0 ? &block->nodes.at->parent : &block->nodes.at->updates)->bytes[0] ^= 1;
    assert_refuses_block(federation, block, "not linked");
}
END_TEST

START_TEST(a_block_needs_the_signatures_of_a_quorum)
{
    g_autoptr(in_process_federation) federation = start(VOTING, NULL);
    in_process_compute_answers(federation);
    g_autoptr(GBytes) block = in_process_build_block(federation);
    g_autoptr(GBytes) few = in_process_sign_block(federation, block, 2),
                      enough = in_process_sign_block(federation, block, 3);
    assert_refuses(federation, few, "signatures of 2 replicas, and needs 3");
    for (size_t how = 0; how < 4; how++) {
        struct fps_committed_block committed = {0};
        ck_assert(fps_wire_decode(&fps_committed_block_schema, enough, NULL, &committed, NULL));
        struct fps_signed_msg *third = &committed.precommits.at[2];
        third->round += how == 2;
        third->kind -= how == 3;
        sign_again(federation, third, how == 0 ? 0 : how == 1 ? IN_PROCESS_REPLICAS : 2);
        g_autoptr(GBytes) forged = fps_wire_to_bytes(&fps_committed_block_schema, &committed);
        fps_wire_clear(&fps_committed_block_schema, &committed);
        assert_refuses(federation, forged, "false or repeated signature");
    }
    ck_assert(fps_tree_append(federation->tree, enough, NULL));
}
END_TEST

START_TEST(more_failures_than_allowed_commit_a_block_that_fails_the_job)
{
    g_autoptr(in_process_federation) federation = start(VOTING, NULL);
    run_until(federation, 0, FPS_PHASE_UPDATES);
    for (size_t s = 0; s <= FAULTY; s++)
        *(double *)in_process_answer(federation, s) = NAN;
    in_process_commit(federation);
    ck_assert(fps_tree_is_over(federation->tree) && !fps_tree_has_succeeded(federation->tree));
    assert_contains(federation->tree->latest->error,
                    "more sites have failed than aggregate.faulty allows");
}
END_TEST

/* The log file */

START_TEST(a_corrupt_log_is_refused_and_a_truncated_one_recovers)
{
    g_autoptr(in_process_federation) federation = start(VOTING, test_path("t"));
    run_until(federation, 1, FPS_PHASE_UPDATES);
    g_autofree char *log = NULL;
    size_t size_bytes = 0;
    ck_assert(g_file_get_contents(test_path("t/" FPS_TREE_LOG), &log, &size_bytes, NULL));
    for (size_t at = 0; at < size_bytes; at += at < 100 ? 1 : size_bytes / 50) {
        log[at] ^= 4;
        test_write_bytes("changed/" FPS_TREE_LOG, log, size_bytes);
        ck_assert_msg(fps_tree_open_readonly(test_path("changed"), NULL) == NULL, "byte %zu", at);
        log[at] ^= 4;
    }
    test_write_bytes("cut/" FPS_TREE_LOG, log, size_bytes - 10);
    g_autoptr(fps_tree) truncated = fps_tree_open(test_path("cut"), NULL, FPS_SYNCED, NULL);
    ck_assert_uint_eq(truncated->latest->height, 2);
    g_autoptr(GBytes) lost = fps_tree_committed_block(federation->tree, 3, NULL);
    ck_assert(fps_tree_append(truncated, lost, NULL));
    g_autoptr(fps_tree) repaired = fps_tree_open_readonly(test_path("cut"), NULL);
    ck_assert(fps_digest_equal(&repaired->last, &federation->tree->last));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("model tree");
    TCase *all = test_case(suite, "all");
    tcase_add_loop_test(all, sites_that_collude_change_little, 0, G_N_ELEMENTS(attacks));
    tcase_add_test(all, the_head_stays_when_every_candidate_is_worse);
    tcase_add_loop_test(all, byzantine_sites_cannot_steer_a_vote, 0, 4);
    tcase_add_test(all, a_majority_of_sites_rolls_back_to_a_kept_ancestor);
    tcase_add_test(all, old_weights_are_pruned_and_their_hashes_stay);
    tcase_add_loop_test(all, a_forged_vote_is_refused, 0, 12);
    tcase_add_loop_test(all, a_node_must_be_linked_to_the_head_and_its_updates, 0, 2);
    tcase_add_test(all, a_block_needs_the_signatures_of_a_quorum);
    tcase_add_test(all, more_failures_than_allowed_commit_a_block_that_fails_the_job);
    tcase_add_test(all, a_corrupt_log_is_refused_and_a_truncated_one_recovers);
    return suite;
}
