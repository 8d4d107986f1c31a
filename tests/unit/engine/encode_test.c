/* Tests gradient compression (fp16, QSGD and top-k): how many bytes each method sends, and what
 * arrives. */
#include "common/model/gradient_codec.h"
#include "tests/support/support.h"
#include "worker/run/encode.h"

enum {
    CELLS = 100000,
    FLOAT_BYTES = 4 * CELLS,
};

static struct fps_table table = {
    .name = (char *)"weights", .type = FPS_F32, .rows = CELLS, .width = 1};
static uint64_t unit;
static const struct fps_plan plan = {.tables = {&table, 1}};
static struct fps_shardings shardings;
static int64_t gradient[CELLS], arrived[CELLS];

static void draw_gradient(double size, uint64_t every)
{
    struct fps_random random = {7};
    for (size_t i = 0; i < CELLS; i++)
        gradient[i] = i % every == 0 ? llround(size * fps_random_normal(&random)) : 0;
}

/* Adds to `arrived`, and returns the bytes that were sent. */
static uint64_t send_gradient(struct fps_encoder *encoder, uint64_t attempt, uint64_t accepted)
{
    struct fps_task task = {attempt, attempt,
                            .step = {.tables = {{.combine = FPS_APPLY_GRADIENT}}, .sampled = true},
                            .units = {&unit, 1}, .accepted = accepted};
    struct fps_chunks chunks = {0};
    fps_shardings_of_plan(&shardings, &plan, false);
    fps_chunks_add_range(&chunks, shardings.at,
                         &(struct fps_chunk){.count = CELLS, .encoding = FPS_FIXED});
    FPS_EACH (chunk, chunks)
        chunk->data = g_bytes_new(gradient + fps_chunk_dense_row(chunk, shardings.at, 0),
                                  chunk->count * sizeof *gradient);
    fps_encode(encoder, &task, &chunks);
    FPS_EACH (chunk, chunks) {
        g_assert(fps_chunk_check(chunk, &shardings, NULL));
        g_autofree int64_t *terms = g_new(int64_t, chunk->count);
        g_assert(fps_unpack(chunk->encoding, fps_data_of(chunk->data), fps_size_of(chunk->data),
                            terms, chunk->count));
        for (size_t i = 0; i < chunk->count; i++)
            arrived[fps_chunk_dense_row(chunk, shardings.at, i)] += terms[i];
    }
    uint64_t size_bytes = fps_chunks_bytes(&chunks);
    fps_chunks_clear(&chunks);
    return size_bytes;
}

/* The relative L2 error of the mean of what has arrived, after `gradients` were sent. */
static double relative_error(double gradients)
{
    double errors = 0, squares = 0;
    for (size_t i = 0; i < CELLS; i++) {
        errors += pow((double)arrived[i] / gradients - (double)gradient[i], 2);
        squares += pow((double)gradient[i], 2);
    }
    return sqrt(errors / squares);
}

static const struct {
    double size;
    uint64_t every, max_bytes;
} exact_cases[] = {{1e5, 1, FLOAT_BYTES},
                   {1e17, 1, (uint64_t)2 * FLOAT_BYTES},
                   {1e5, 100, FLOAT_BYTES / 80},
                   {1e17, 100, FLOAT_BYTES / 30}};

START_TEST(without_compression_every_bit_arrives)
{
    draw_gradient(exact_cases[_i].size, exact_cases[_i].every);
    struct fps_encoder encoder = {&(fps_job){0}, .shardings = &shardings, .threads = 2};
    ck_assert_uint_le(send_gradient(&encoder, 1, 0), exact_cases[_i].max_bytes);
    ck_assert_mem_eq(arrived, gradient, sizeof gradient);
}
END_TEST

START_TEST(fp16_keeps_eleven_bits_at_any_magnitude)
{
    draw_gradient(_i ? 1e17 : 1e5, 1);
    struct fps_encoder encoder = {&(fps_job){.compress.method = FPS_COMPRESS_FP16},
                                  .shardings = &shardings, .threads = 2};
    ck_assert_double_lt((double)send_gradient(&encoder, 1, 0), 0.501 * FLOAT_BYTES);
    ck_assert_double_lt(relative_error(1), 0x1p-11);
}
END_TEST

START_TEST(qsgd_is_seven_times_smaller_and_unbiased)
{
    draw_gradient(1e5, 1);
    struct fps_encoder encoder = {&(fps_job){.compress = {FPS_COMPRESS_QSGD, .bits = 4}},
                                  .shardings = &shardings, .threads = 2};
    ck_assert_uint_lt(7 * send_gradient(&encoder, 1, 0), FLOAT_BYTES);
    double once = relative_error(1);
    for (uint64_t attempt = 2; attempt <= 25; attempt++)
        send_gradient(&encoder, attempt, attempt - 1);
    ck_assert_double_lt(once, 0.25);
    ck_assert_double_lt(relative_error(25), 1.1 * once / 5);
}
END_TEST

START_TEST(a_sparse_gradient_is_not_made_larger)
{
    draw_gradient(1e5, 100);
    struct fps_encoder encoder = {
        &(fps_job){.compress = {_i ? FPS_COMPRESS_QSGD : FPS_COMPRESS_FP16, .bits = 4}},
        .shardings = &shardings, .threads = 2};
    ck_assert_uint_lt(send_gradient(&encoder, 1, 0), FLOAT_BYTES / 80);
    ck_assert_mem_eq(arrived, gradient, sizeof gradient);
}
END_TEST

static const fps_job top_percent = {.compress = {FPS_COMPRESS_TOPK, .fraction = 0.01}};

START_TEST(topk_sends_the_largest_in_a_fiftieth_of_the_bytes)
{
    draw_gradient(1e5, 1);
    struct fps_encoder encoder = {&top_percent, .shardings = &shardings, .threads = 2};
    ck_assert_uint_lt(50 * send_gradient(&encoder, 1, 0), FLOAT_BYTES);
    size_t sent = 0, small_sent = 0, large_kept = 0;
    for (size_t i = 0; i < CELLS; i++) {
        sent += arrived[i] != 0;
        small_sent += arrived[i] != 0 && llabs(gradient[i]) < 245000;
        large_kept += arrived[i] == 0 && llabs(gradient[i]) > 270000;
    }
    ck_assert_uint_eq(sent, CELLS / 100);
    ck_assert_uint_eq(small_sent + large_kept, 0);
    fps_encoder_clear(&encoder);
}
END_TEST

/* The second attempt is dropped, so the third must make up for what it sent. */
START_TEST(the_topk_residual_arrives_later_exactly_once)
{
    draw_gradient(1e5, 40);
    static int64_t first[CELLS], before[CELLS];
    memcpy(first, gradient, sizeof first);
    struct fps_encoder encoder = {&top_percent, .shardings = &shardings, .threads = 2};
    send_gradient(&encoder, 1, 0);
    memcpy(before, arrived, sizeof before);
    send_gradient(&encoder, 2, 1);
    memcpy(arrived, before, sizeof arrived);
    memset(gradient, 0, sizeof gradient);
    for (uint64_t attempt = 3; attempt < 20; attempt++)
        send_gradient(&encoder, attempt, attempt > 3 ? attempt - 1 : 1);
    ck_assert_mem_eq(arrived, first, sizeof first);
    fps_encoder_clear(&encoder);
}
END_TEST

START_TEST(unpacking_truncated_or_corrupt_bytes_stays_in_bounds)
{
    draw_gradient(1e9, 1);
    struct fps_random random = {1};
    struct fps_terms terms = {gradient, 300};
    struct fps_packed encodings[] = {fps_pack_float16(terms), fps_pack_quantized(terms, 3, &random),
                                     fps_pack_sparse(terms, 0)};
    g_autofree int64_t *unpacked = g_new(int64_t, terms.count);
    for (struct fps_packed *packed = encodings; packed < encodings + G_N_ELEMENTS(encodings);
         packed++) {
        size_t size_bytes = 0;
        g_autofree uint8_t *bytes = g_bytes_unref_to_data(packed->data, &size_bytes);
        ck_assert(!fps_unpack(packed->encoding, bytes, size_bytes - 1, unpacked, terms.count));
        ck_assert(!fps_unpack(packed->encoding, bytes, size_bytes, unpacked, terms.count - 8));
        for (size_t trial = 0; trial < 2000; trial++) {
            bytes[fps_random_below(&random, trial % 2 ? size_bytes : 6)] =
                (uint8_t)fps_random_next(&random);
            fps_unpack(packed->encoding, bytes, size_bytes, unpacked, terms.count);
        }
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("encoding");
    TCase *all = test_case(suite, "all");
    tcase_add_loop_test(all, without_compression_every_bit_arrives, 0, G_N_ELEMENTS(exact_cases));
    tcase_add_loop_test(all, fp16_keeps_eleven_bits_at_any_magnitude, 0, 2);
    tcase_add_test(all, qsgd_is_seven_times_smaller_and_unbiased);
    tcase_add_loop_test(all, a_sparse_gradient_is_not_made_larger, 0, 2);
    tcase_add_test(all, topk_sends_the_largest_in_a_fiftieth_of_the_bytes);
    tcase_add_test(all, the_topk_residual_arrives_later_exactly_once);
    tcase_add_test(all, unpacking_truncated_or_corrupt_bytes_stays_in_bounds);
    return suite;
}
