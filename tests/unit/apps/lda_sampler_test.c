/* The samplers against the plain formula, and what they make of damaged units and states. */
#include "apps/lda/sampler.h"
#include "tests/support/support.h"

enum {
    WORDS = 3,
    TOPICS = 21,
    TOKENS = 40,
    DRAWS = 60000,
};

#define ALPHA 0.3
#define BETA 0.4

/* Two documents, and counts that hold their tokens and those of others. */
struct scene {
    uint32_t ends[2], words[TOKENS];
    uint16_t topics[TOKENS];
    int32_t dense[WORDS][TOPICS], totals[TOPICS];
    struct fps_count counts[WORDS][TOPICS];
    struct fps_count_row rows[WORDS];
    struct fps_lda_unit unit;
    struct fps_count_change changes[2 * TOKENS];
    double total_changes[TOPICS];
};

static void set_scene(struct scene *scene)
{
    *scene = (struct scene){.ends = {TOKENS - 6, TOKENS}};
    scene->unit = (struct fps_lda_unit){{0, 2, TOKENS}, scene->ends, scene->words};
    for (uint32_t i = 0; i < TOKENS; i++) {
        scene->words[i] = i / 2 % WORDS;
        scene->topics[i] = (uint16_t)(i * i % 13);
        scene->dense[scene->words[i]][scene->topics[i]]++;
    }
    for (uint32_t w = 0; w < WORDS; w++) {
        scene->rows[w].counts = scene->counts[w];
        for (uint32_t k = 0; k < TOPICS; k++) {
            int32_t count = scene->dense[w][k] += k % 3 == w ? (int32_t)k % 4 : 0;
            scene->totals[k] += count;
            if (count > 0)
                scene->counts[w][scene->rows[w].length++] = (struct fps_count){k, count};
        }
    }
}

static fps_sampler *sampler_of(int method, bool portable)
{
    return fps_sampler_new((struct fps_sampler_options){TOPICS, WORDS, ALPHA, BETA,
                                                        (enum fps_lda_method)method, portable});
}

static bool resample(fps_sampler *sampler, struct scene *scene, uint32_t first, uint64_t seed,
                     uint16_t *topics)
{
    memcpy(topics, scene->topics, sizeof scene->topics);
    struct fps_stripe stripe = {&scene->unit,
                                first,
                                TOKENS,
                                scene->rows,
                                scene->totals,
                                fps_random_stream(seed, 0, 0),
                                topics,
                                scene->changes,
                                0,
                                scene->total_changes};
    return fps_sampler_run(sampler, &stripe);
}

static double weight(const struct scene *scene, uint32_t token, uint32_t k)
{
    int own = scene->topics[token] == k, in_document = -own;
    for (uint32_t i = scene->ends[0]; i < TOKENS; i++)
        in_document += scene->topics[i] == k;
    return (in_document + ALPHA) * (scene->dense[scene->words[token]][k] - own + BETA) /
           (scene->totals[k] - own + WORDS * BETA);
}

/* Gives a token the topic k, and returns the chance of that. */
static double move(struct scene *scene, uint32_t token, uint16_t k)
{
    double sum = 0, chosen = weight(scene, token, k);
    for (uint32_t j = 0; j < TOPICS; j++)
        sum += weight(scene, token, j);
    scene->dense[scene->words[token]][scene->topics[token]]--;
    scene->totals[scene->topics[token]]--;
    scene->dense[scene->words[token]][k]++;
    scene->totals[k]++;
    scene->topics[token] = k;
    return chosen / sum;
}

/* The two tokens are of one word, so the second draw must see the first. */
START_TEST(two_draws_in_a_row_follow_the_formula)
{
    struct scene scene;
    set_scene(&scene);
    g_autoptr(fps_sampler) sampler = sampler_of(_i, false);
    int seen[TOPICS][TOPICS] = {0};
    bool ok = true;
    for (uint64_t seed = 0; seed < DRAWS; seed++) {
        uint16_t topics[TOKENS];
        ok &= resample(sampler, &scene, TOKENS - 2, seed, topics);
        seen[topics[TOKENS - 2]][topics[TOKENS - 1]]++;
    }
    double chi_square = 0, cells = TOPICS * TOPICS;
    for (int pair = 0; pair < TOPICS * TOPICS; pair++) {
        uint16_t first = (uint16_t)(pair / TOPICS), second = (uint16_t)(pair % TOPICS);
        struct scene after = scene;
        double expected = DRAWS * move(&after, TOKENS - 2, first);
        expected *= move(&after, TOKENS - 1, second);
        chi_square += pow(seen[first][second] - expected, 2) / expected;
    }
    ck_assert(ok);
    ck_assert_double_lt(chi_square, cells + 4 * sqrt(2 * cells));
}
END_TEST

START_TEST(every_cpu_draws_alike)
{
    struct scene scene;
    set_scene(&scene);
    g_autoptr(fps_sampler) best = sampler_of(_i, false);
    g_autoptr(fps_sampler) portable = sampler_of(_i, true);
    for (uint64_t seed = 0; seed < 500; seed++) {
        uint16_t ours[TOKENS], theirs[TOKENS];
        ck_assert(resample(best, &scene, 3, seed, ours) &&
                  resample(portable, &scene, 3, seed, theirs) &&
                  memcmp(ours, theirs, sizeof ours) == 0);
    }
}
END_TEST

START_TEST(a_topic_that_the_counts_lack_is_refused)
{
    struct scene scene;
    set_scene(&scene);
    g_autoptr(fps_sampler) sampler = sampler_of(_i, false);
    uint16_t topics[TOKENS];
    scene.topics[TOKENS - 1] = TOPICS - 1;
    ck_assert_int_eq(scene.dense[scene.words[TOKENS - 1]][TOPICS - 1], 0);
    ck_assert(!resample(sampler, &scene, TOKENS - 1, 1, topics));
}
END_TEST

START_TEST(a_damaged_unit_is_refused)
{
    uint32_t blob[] = {1, 2, 3, /* ends */ 1, 3, /* words */ 0, 2, 2};
    ck_assert(fps_lda_unit_check(blob, sizeof blob, 3, WORDS, NULL));
    for (size_t size_bytes = 0; size_bytes < sizeof blob; size_bytes++)
        ck_assert(!fps_lda_unit_check(blob, size_bytes, 3, WORDS, NULL));
    blob[_i] += 3;
    ck_assert(!fps_lda_unit_check(blob, sizeof blob, 3, WORDS, NULL));
}
END_TEST

static bool accepts_state(const struct scene *scene, size_t size_bytes)
{
    g_autoptr(GBytes) state = size_bytes > 0 ? g_bytes_new(scene->topics, size_bytes) : NULL;
    g_autofree uint16_t *copy = fps_lda_state_copy(&scene->unit, state, TOPICS, NULL);
    return copy != NULL;
}

START_TEST(a_damaged_state_is_refused)
{
    struct scene scene;
    set_scene(&scene);
    size_t size_bytes = (scene.unit.head.tokens = TOKENS - 1) * sizeof *scene.topics;
    ck_assert(accepts_state(&scene, size_bytes));
    ck_assert(!accepts_state(&scene, 0) && !accepts_state(&scene, size_bytes - 1));
    scene.topics[_i == 0 ? 5 : TOKENS - 2] = TOPICS;
    ck_assert(!accepts_state(&scene, size_bytes));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lda sampler");
    TCase *tests = test_case(suite, "sampler");
    tcase_add_loop_test(tests, two_draws_in_a_row_follow_the_formula, 0, 2);
    tcase_add_loop_test(tests, every_cpu_draws_alike, 0, 2);
    tcase_add_loop_test(tests, a_topic_that_the_counts_lack_is_refused, 0, 2);
    tcase_add_loop_test(tests, a_damaged_unit_is_refused, 0, 8);
    tcase_add_loop_test(tests, a_damaged_state_is_refused, 0, 2);
    return suite;
}
