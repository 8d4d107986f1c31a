/* Tests one server's portion of a named table, called directly: optimizers, repeated pushes,
 * quotas and snapshots. */
#include "server/table/named/portion.h"
#include "tests/support/support.h"

#include <float.h>

static struct fps_allowance quota = {.max_bytes = 64 << 20};
static uint64_t sequence;

static fps_portion *open_portion(struct flexps_spec spec)
{
    g_autoptr(GError) error = NULL;
    spec.memory_bytes = spec.memory_bytes != 0 ? spec.memory_bytes : quota.max_bytes;
    fps_portion *portion =
        fps_portion_new(&(struct fps_portion_opening){1, spec, .servers = 1}, &quota, &error);
    assert_ok(portion != NULL, error);
    return portion;
}

/* Rows of one float32. The call is the next push unless it has a sequence. */
static bool push(fps_portion *portion, struct fps_rows_call call, const uint64_t *keys,
                 const float *values, GError **error)
{
    g_autoptr(GBytes) key_bytes = call.keys =
        g_bytes_new(keys, keys != NULL ? call.count * sizeof *keys : 0);
    g_autoptr(GBytes) value_bytes = call.values = g_bytes_new(values, call.count * sizeof *values);
    call.width = call.sender = 1;
    call.sequence = call.sequence != 0 ? call.sequence : ++sequence;
    return fps_portion_serve(portion, FPS_ROWS_PUSH, &call, NULL, error);
}

static float get(fps_portion *portion, uint64_t key)
{
    g_autoptr(GBytes) keys = g_bytes_new(&key, sizeof key);
    struct fps_rows_reply reply = {0};
    if (!fps_portion_serve(portion, FPS_ROWS_PULL,
                           &(struct fps_rows_call){.width = 1, .count = 1, .keys = keys}, &reply,
                           NULL))
        ck_abort_msg("a pull failed");
    g_autoptr(GBytes) values = reply.values;
    return *(const float *)g_bytes_get_data(values, NULL);
}

#define CALL(...) ((struct fps_rows_call){__VA_ARGS__})

struct plain_row {
    double weight, first, second, steps;
};

/* The textbook optimizers, with a rate of 0.1 and a momentum of 0.9. */
static void reference_step(uint64_t optimizer, struct plain_row *row, double gradient)
{
    row->steps++;
    if (optimizer == FLEXPS_MOMENTUM)
        gradient = row->first = 0.9 * row->first + gradient;
    if (optimizer == FLEXPS_ADAGRAD || optimizer == FLEXPS_FTRL)
        gradient /= sqrt(row->first += gradient * gradient);
    if (optimizer == FLEXPS_ADAM) {
        row->first = 0.9 * row->first + 0.1 * gradient;
        row->second = 0.999 * row->second + 0.001 * gradient * gradient;
        gradient = row->first / (1 - pow(0.9, row->steps)) /
                   sqrt(row->second / (1 - pow(0.999, row->steps)));
    }
    row->weight -= 0.1 * gradient;
}

/* Each round has repeated keys and, in a dense table, ranges that overlap the keys and each
 * other. */
START_TEST(an_optimizer_takes_one_step_on_each_rows_sum)
{
    enum {
        ROWS = 40,
        COUNT = 12
    };
    uint64_t optimizer = (uint64_t)_i / 2, rows = _i % 2 ? ROWS : 0;
    g_autoptr(fps_portion) portion = open_portion((struct flexps_spec){
        1, rows, .optimizer = optimizer, .learning_rate = 0.1, .sync = FLEXPS_BARRIER});
    struct plain_row plain[ROWS] = {0};
    struct fps_random random = {1};
    for (uint64_t clock = 0; clock < 10; clock++) {
        double sums[ROWS] = {0};
        struct fps_push_name names[3];
        for (size_t p = 0; p < G_N_ELEMENTS(names); p++) {
            bool range = rows > 0 && p > 0;
            uint64_t keys[COUNT], first = range ? fps_random_below(&random, ROWS - COUNT) : 0;
            float values[COUNT];
            fps_random_normals(&random, 1, values, COUNT);
            for (size_t i = 0; i < COUNT; i++)
                sums[keys[i] = range ? first + i : fps_random_below(&random, ROWS)] += values[i];
            ck_assert(push(portion,
                           CALL(.first = first, .count = COUNT, .stage = true, .clock = clock),
                           range ? NULL : keys, values, NULL));
            names[p] = (struct fps_push_name){1, sequence};
        }
        for (int repeats = 0; repeats < 2; repeats++)
            ck_assert(fps_portion_serve(portion, FPS_PORTION_COMMIT,
                                        &(struct fps_round_end){1, clock + 1, {names, 3}}, NULL,
                                        NULL));
        for (size_t row = 0; row < ROWS; row++)
            if (sums[row] != 0)
                reference_step(optimizer, &plain[row], sums[row]);
    }
    for (size_t row = 0; row < ROWS; row++)
        ck_assert_double_eq_tol(get(portion, row), plain[row].weight, 1e-5);
}
END_TEST

struct ftrl_row {
    double weight, z, n;
};

/* Algorithm 1 of McMahan et al. 2013, with a β of 0. */
static void published_ftrl_step(const struct flexps_spec *spec, struct ftrl_row *row, double g)
{
    double alpha = spec->learning_rate, sigma = (sqrt(row->n + g * g) - sqrt(row->n)) / alpha;
    row->z += g - sigma * row->weight;
    row->n += g * g;
    row->weight = fabs(row->z) <= spec->l1
                      ? 0
                      : -(row->z - copysign(spec->l1, row->z)) / (sqrt(row->n) / alpha + spec->l2);
}

START_TEST(ftrl_follows_the_published_rule)
{
    enum {
        ROWS = 20
    };
    struct flexps_spec spec = {1,
                               _i & 1 ? ROWS : 0,
                               .optimizer = FLEXPS_FTRL,
                               .learning_rate = 0.3,
                               .l1 = _i & 2 ? 4 : 0,
                               .l2 = _i & 4 ? 2 : 0};
    g_autoptr(fps_portion) portion = open_portion(spec);
    struct ftrl_row plain[ROWS] = {0};
    struct fps_random random = {7};
    size_t zeros = 0;
    for (int pushes = 0; pushes < 2000; pushes++) {
        uint64_t key = fps_random_below(&random, ROWS);
        float gradient =
            (float)(plain[key].weight - 0.1 * (double)key + fps_random_normal(&random));
        g_assert(push(portion, CALL(.count = 1), &key, &gradient, NULL));
        published_ftrl_step(&spec, &plain[key], gradient);
        ck_assert_double_eq_tol(get(portion, key), plain[key].weight, 1e-4);
        zeros += get(portion, key) == 0;
    }
    ck_assert((zeros > 0) == (spec.l1 > 0));
}
END_TEST

/* Momentum's state is one float32 for a row of one. */
START_TEST(the_optimizers_state_is_only_assigned_and_only_if_it_is_finite)
{
    g_autoptr(fps_portion) portion =
        open_portion((struct flexps_spec){1, .optimizer = FLEXPS_MOMENTUM, .learning_rate = 0.1});
    g_autoptr(fps_portion) stateless = open_portion((struct flexps_spec){.width = 1});
    struct fps_rows_call call = {.type = FPS_STATE_TYPE, .count = 1};
    const uint64_t key = 5;
    ck_assert(!push(portion, call, &key, &(float){1}, NULL));
    call.assign = true;
    ck_assert(!push(stateless, call, &key, &(float){1}, NULL));
    ck_assert(!push(portion, call, &key, &(float){NAN}, NULL));
    ck_assert(push(portion, call, &key, &(float){-10}, NULL));
    ck_assert_float_eq(get(portion, key), 0);
    ck_assert(push(portion, CALL(.count = 1), &key, &(float){0}, NULL));
    ck_assert_float_eq_tol(get(portion, key), 0.9F, 1e-6F);

    call.stage = true;
    call.sequence = ++sequence;
    ck_assert(push(portion, CALL(.count = 1, .sequence = sequence, .part = 1, .stage = true), &key,
                   &(float){0}, NULL));
    ck_assert(!push(portion, call, &key, &(float){1}, NULL));
}
END_TEST

static bool commit_push(fps_portion *portion, uint64_t number, uint64_t parts, GError **error)
{
    return fps_portion_serve(portion, FPS_ROWS_COMMIT,
                             &(struct fps_push_commit){1, 1, number, parts}, NULL, error);
}

START_TEST(a_repeated_late_or_unfinished_push_never_counts_twice_or_in_part)
{
    g_autoptr(fps_portion) portion = open_portion((struct flexps_spec){.width = 1});
    const uint64_t key = 5;
    const float one = 1;
    for (int repeats = 0; repeats < 2; repeats++) {
        ck_assert(push(portion, CALL(.count = 1, .sequence = 1), &key, &one, NULL));
        for (uint64_t i = 0; i < 4; i++)
            ck_assert(push(portion,
                           CALL(.count = 1, .sequence = 2, .part = 1 - i % 2, .stage = true), &key,
                           &one, NULL));
        ck_assert_float_eq(get(portion, key), repeats == 0 ? 1 : 3);
        ck_assert(commit_push(portion, 2, 2, NULL));
    }
    uint64_t committed_bytes = quota.used_bytes;
    ck_assert(
        push(portion, CALL(.count = 1, .sequence = 3, .stage = true), &(uint64_t){6}, &one, NULL));
    ck_assert_uint_gt(quota.used_bytes, committed_bytes);
    for (int seconds = 0; seconds < 1000; seconds++)
        fps_portion_age(portion);
    ck_assert_uint_eq(quota.used_bytes, committed_bytes);
    g_autoptr(GError) error = NULL;
    commit_push(portion, 3, 1, &error);
    assert_error(error, FPS_DATA_LOST, "does not have all parts");
    ck_assert(get(portion, key) == 3 && get(portion, 6) == 0);
}
END_TEST

START_TEST(the_limit_counts_a_repeated_key_once_and_keeps_what_is_staged)
{
    g_autoptr(fps_portion) portion =
        open_portion((struct flexps_spec){1, .memory_bytes = (uint64_t)3 * 24});
    const float ones[] = {1, 1, 1, 1};
    ck_assert(push(portion, CALL(.count = 4, .stage = true), (uint64_t[]){7, 8, 7, 8}, ones, NULL));
    g_autoptr(GError) error = NULL;
    push(portion, CALL(.count = 2), (uint64_t[]){1, 2}, ones, &error);
    assert_error(error, FPS_FULL, "allows 3 rows");
    ck_assert(commit_push(portion, 1, 1, NULL));
    ck_assert(push(portion, CALL(.count = 2), (uint64_t[]){2, 8}, ones, NULL));
    ck_assert(get(portion, 1) == 0 && get(portion, 2) == 1 && get(portion, 8) == 3);
}
END_TEST

START_TEST(a_server_refuses_a_nan_itself_and_no_row_overflows)
{
    enum {
        COUNT = 21
    };
    g_autoptr(fps_portion) portion = open_portion((struct flexps_spec){
        1, COUNT, .optimizer = _i ? FLEXPS_MOMENTUM : FLEXPS_SUM, .learning_rate = _i});
    float values[COUNT];
    for (size_t bad = 0; bad < COUNT; bad++) {
        g_autoptr(GError) error = NULL;
        for (size_t i = 0; i < COUNT; i++)
            values[i] = i == bad ? NAN : FLT_MAX;
        push(portion, CALL(.count = COUNT), NULL, values, &error);
        assert_error(error, FPS_INVALID, test_format("row %zu hold", bad));
    }
    ck_assert_float_eq(get(portion, 0), 0);
    values[COUNT - 1] = FLT_MAX;
    for (int pushes = 0; pushes < 3; pushes++)
        ck_assert(push(portion, CALL(.count = COUNT), NULL, values, NULL));
    ck_assert(fabsf(get(portion, 0)) == FLT_MAX && fabsf(get(portion, COUNT - 1)) == FLT_MAX);
}
END_TEST

START_TEST(a_snapshot_is_unchanged_by_later_pushes)
{
    struct flexps_spec spec = {1, .rows = _i ? 100 : 0};
    g_autoptr(fps_portion) portion = open_portion(spec);
    g_autoptr(fps_portion) restored = open_portion(spec);
    const float ones[] = {1, 1};
    struct fps_portion_snapshot snapshot = {0};
    struct fps_shard_image image = {0};
    ck_assert(push(portion, CALL(.count = 1), (uint64_t[]){3}, ones, NULL));
    ck_assert(fps_portion_serve(portion, FPS_PORTION_SNAPSHOT,
                                &(struct fps_portion_snapshot_request){0}, &snapshot, NULL));
    ck_assert(push(portion, CALL(.count = 2), (uint64_t[]){3, 4}, ones, NULL));
    ck_assert(
        fps_portion_serve(portion, FPS_PORTION_READ, &(struct fps_shard_image){0}, &image, NULL));
    ck_assert(fps_portion_serve(restored, FPS_PORTION_LOAD, &image, NULL, NULL));
    ck_assert(get(restored, 3) == 1 && get(restored, 4) == 0 && get(portion, 3) == 2);
    ck_assert(snapshot.changed.count == 1 && snapshot.receipts.at[0].sequence == 1);
    fps_wire_clear(&fps_portion_snapshot_schema, &snapshot);
    g_bytes_unref(image.data);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("portion");
    TCase *all = test_case(suite, "portion");
    tcase_add_loop_test(all, an_optimizer_takes_one_step_on_each_rows_sum, 2 * FLEXPS_SGD,
                        2 * FLEXPS_FTRL + 2);
    tcase_add_loop_test(all, ftrl_follows_the_published_rule, 0, 8);
    tcase_add_test(all, the_optimizers_state_is_only_assigned_and_only_if_it_is_finite);
    tcase_add_test(all, a_repeated_late_or_unfinished_push_never_counts_twice_or_in_part);
    tcase_add_test(all, the_limit_counts_a_repeated_key_once_and_keeps_what_is_staged);
    tcase_add_loop_test(all, a_server_refuses_a_nan_itself_and_no_row_overflows, 0, 2);
    tcase_add_loop_test(all, a_snapshot_is_unchanged_by_later_pushes, 0, 2);
    return suite;
}
