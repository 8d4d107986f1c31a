/* Tests gradient coding: the whole sum can be decoded without the stragglers' replies. */
#include "common/base/random.h"
#include "server/round/gradient_code.h"
#include "tests/support/support.h"

enum {
    MAX_WORKERS = 12
};

/* Returns the error of the decoded sum, for terms of size about 1. Each worker's sum is rounded to
 * fixed point, as it is on the wire. */
static double decoding_error(const struct fps_gradient_code *code, const bool *answered,
                             struct fps_random *random)
{
    double weights[FPS_MAX_CODED_WORKERS], parts[FPS_MAX_CODED_WORKERS], error = 0;
    if (!fps_gradient_code_decode(code, answered, weights))
        return INFINITY;
    for (size_t p = 0; p < code->parts; p++)
        error -= parts[p] = fps_random_normal(random);
    for (size_t w = 0; w < code->workers; w++) {
        double sum = 0;
        for (size_t p = 0; p < code->parts; p++)
            sum += round(code->weights[w * code->parts + p] * parts[p] * 0x1p42) * 0x1p-42;
        error += answered[w] ? weights[w] * sum : 0;
    }
    return fabs(error);
}

static void check_every_subset(size_t workers, size_t stragglers, bool cyclic)
{
    struct fps_gradient_code code = {0};
    struct fps_random random = {workers};
    fps_gradient_code_make(&code, workers, stragglers, cyclic);
    double worst = 0;
    for (unsigned silent = 0; silent < 1U << workers; silent++) {
        bool answered[MAX_WORKERS] = {false};
        for (size_t w = 0; w < workers; w++)
            answered[w] = (silent >> w & 1) == 0;
        if ((size_t)__builtin_popcount(silent) <= stragglers)
            worst = fmax(worst, decoding_error(&code, answered, &random));
    }
    ck_assert_msg(worst < 1e-6, "%zu workers, %zu stragglers: off by %g", workers, stragglers,
                  worst);
    fps_gradient_code_clear(&code);
}

START_TEST(every_subset_of_enough_replies_gives_the_whole_sum)
{
    for (size_t workers = 1; workers <= MAX_WORKERS; workers++)
        for (size_t stragglers = 0; stragglers < workers; stragglers++)
            check_every_subset(workers, stragglers, _i);
}
END_TEST

START_TEST(the_cyclic_code_tolerates_adjacent_stragglers_wherever_it_is_chosen)
{
    struct fps_gradient_code code = {0};
    struct fps_random random = {1};
    size_t chosen = 0;
    for (size_t workers = MAX_WORKERS + 1; workers <= FPS_MAX_CODED_WORKERS;
         workers += workers / 4) {
        for (size_t stragglers = 1; stragglers < MIN(workers, 33); stragglers++) {
            if (!fps_gradient_code_suits_cyclic(workers, stragglers))
                continue;
            chosen++;
            fps_gradient_code_make(&code, workers, stragglers, true);
            bool answered[FPS_MAX_CODED_WORKERS];
            for (size_t w = 0; w < workers; w++)
                answered[(w + workers / 2) % workers] = w >= stragglers;
            ck_assert_double_lt(decoding_error(&code, answered, &random), 1e-6);
        }
    }
    ck_assert_uint_gt(chosen, 50);
    fps_gradient_code_clear(&code);
}
END_TEST

START_TEST(a_worker_holds_only_its_share_and_one_straggler_too_many_is_noticed)
{
    struct fps_gradient_code code = {0};
    fps_gradient_code_make(&code, 6, 2, _i);
    size_t held = 0;
    bool answered[6];
    for (size_t w = 0; w < 6; w++) {
        answered[w] = code.weights[w * code.parts] == 0;
        for (size_t p = 0; p < code.parts; p++)
            held += code.weights[w * code.parts + p] != 0;
    }
    ck_assert_uint_eq(held, 3 * code.parts);
    ck_assert(!fps_gradient_code_decode(&code, answered, (double[6]){0}));
    fps_gradient_code_clear(&code);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("gradient codes");
    TCase *all = test_case(suite, "all");
    tcase_add_loop_test(all, every_subset_of_enough_replies_gives_the_whole_sum, 0, 2);
    tcase_add_test(all, the_cyclic_code_tolerates_adjacent_stragglers_wherever_it_is_chosen);
    tcase_add_loop_test(all, a_worker_holds_only_its_share_and_one_straggler_too_many_is_noticed, 0,
                        2);
    return suite;
}
