/* Tests LDA's Gibbs samplers against the textbook formula, and the checks for damaged units and
 * states. */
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

/* Two documents, and counts that include their tokens and those of other documents. */
struct fixture {
    uint32_t ends[2], words[TOKENS];
    uint16_t topics[TOKENS];
    int32_t dense[WORDS][TOPICS], totals[TOPICS];
    struct fps_count counts[WORDS][TOPICS];
    struct fps_count_row rows[WORDS];
    struct fps_lda_unit unit;
    struct fps_count_change changes[2 * TOKENS];
    double total_changes[TOPICS];
};

static void init_fixture(struct fixture *fixture)
{
    *fixture = (struct fixture){.ends = {TOKENS - 6, TOKENS}};
    fixture->unit = (struct fps_lda_unit){{0, 2, TOKENS}, fixture->ends, fixture->words};
    for (uint32_t i = 0; i < TOKENS; i++) {
        fixture->words[i] = i / 2 % WORDS;
        fixture->topics[i] = (uint16_t)(i * i % 13);
        fixture->dense[fixture->words[i]][fixture->topics[i]]++;
    }
    for (uint32_t w = 0; w < WORDS; w++) {
        fixture->rows[w].counts = fixture->counts[w];
        for (uint32_t k = 0; k < TOPICS; k++) {
            int32_t count = fixture->dense[w][k] += k % 3 == w ? (int32_t)k % 4 : 0;
            fixture->totals[k] += count;
            if (count > 0)
                fixture->counts[w][fixture->rows[w].length++] = (struct fps_count){k, count};
        }
    }
}

static fps_sampler *sampler_of(int method, bool portable)
{
    return fps_sampler_new((struct fps_sampler_options){TOPICS, WORDS, ALPHA, BETA,
                                                        (enum fps_lda_method)method, portable});
}

static bool resample(fps_sampler *sampler, struct fixture *fixture, uint32_t first, uint64_t seed,
                     uint16_t *topics)
{
    memcpy(topics, fixture->topics, sizeof fixture->topics);
    struct fps_stripe stripe = {&fixture->unit,
                                first,
                                TOKENS,
                                fixture->rows,
                                fixture->totals,
                                fps_random_stream(seed, 0, 0),
                                topics,
                                fixture->changes,
                                0,
                                fixture->total_changes};
    return fps_sampler_run(sampler, &stripe);
}

static double weight(const struct fixture *fixture, uint32_t token, uint32_t k)
{
    int own = fixture->topics[token] == k, in_document = -own;
    for (uint32_t i = fixture->ends[0]; i < TOKENS; i++)
        in_document += fixture->topics[i] == k;
    return (in_document + ALPHA) * (fixture->dense[fixture->words[token]][k] - own + BETA) /
           (fixture->totals[k] - own + WORDS * BETA);
}

/* Assigns the topic k to a token, and returns the probability of that draw. */
static double move(struct fixture *fixture, uint32_t token, uint16_t k)
{
    double sum = 0, chosen = weight(fixture, token, k);
    for (uint32_t j = 0; j < TOPICS; j++)
        sum += weight(fixture, token, j);
    fixture->dense[fixture->words[token]][fixture->topics[token]]--;
    fixture->totals[fixture->topics[token]]--;
    fixture->dense[fixture->words[token]][k]++;
    fixture->totals[k]++;
    fixture->topics[token] = k;
    return chosen / sum;
}

/* The two tokens are of one word, so the second draw must see the first. */
START_TEST(two_draws_in_a_row_follow_the_formula)
{
    struct fixture fixture;
    init_fixture(&fixture);
    g_autoptr(fps_sampler) sampler = sampler_of(_i, false);
    int seen[TOPICS][TOPICS] = {0};
    bool ok = true;
    for (uint64_t seed = 0; seed < DRAWS; seed++) {
        uint16_t topics[TOKENS];
        ok &= resample(sampler, &fixture, TOKENS - 2, seed, topics);
        seen[topics[TOKENS - 2]][topics[TOKENS - 1]]++;
    }
    double chi_square = 0, cells = TOPICS * TOPICS;
    for (int pair = 0; pair < TOPICS * TOPICS; pair++) {
        uint16_t first = (uint16_t)(pair / TOPICS), second = (uint16_t)(pair % TOPICS);
        struct fixture after = fixture;
        double expected = DRAWS * move(&after, TOKENS - 2, first);
        expected *= move(&after, TOKENS - 1, second);
        chi_square += pow(seen[first][second] - expected, 2) / expected;
    }
    ck_assert(ok);
    ck_assert_double_lt(chi_square, cells + 4 * sqrt(2 * cells));
}
END_TEST

START_TEST(simd_and_portable_samplers_draw_the_same_topics)
{
    struct fixture fixture;
    init_fixture(&fixture);
    g_autoptr(fps_sampler) best = sampler_of(_i, false);
    g_autoptr(fps_sampler) portable = sampler_of(_i, true);
    for (uint64_t seed = 0; seed < 500; seed++) {
        uint16_t ours[TOKENS], theirs[TOKENS];
        ck_assert(resample(best, &fixture, 3, seed, ours) &&
                  resample(portable, &fixture, 3, seed, theirs) &&
                  memcmp(ours, theirs, sizeof ours) == 0);
    }
}
END_TEST

START_TEST(a_topic_that_the_counts_lack_is_refused)
{
    struct fixture fixture;
    init_fixture(&fixture);
    g_autoptr(fps_sampler) sampler = sampler_of(_i, false);
    uint16_t topics[TOKENS];
    fixture.topics[TOKENS - 1] = TOPICS - 1;
    ck_assert_int_eq(fixture.dense[fixture.words[TOKENS - 1]][TOPICS - 1], 0);
    ck_assert(!resample(sampler, &fixture, TOKENS - 1, 1, topics));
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

static bool accepts_state(const struct fixture *fixture, size_t size_bytes)
{
    g_autoptr(GBytes) state = size_bytes > 0 ? g_bytes_new(fixture->topics, size_bytes) : NULL;
    g_autofree uint16_t *copy = fps_lda_state_copy(&fixture->unit, state, TOPICS, NULL);
    return copy != NULL;
}

START_TEST(a_damaged_state_is_refused)
{
    struct fixture fixture;
    init_fixture(&fixture);
    size_t size_bytes = (fixture.unit.head.tokens = TOKENS - 1) * sizeof *fixture.topics;
    ck_assert(accepts_state(&fixture, size_bytes));
    ck_assert(!accepts_state(&fixture, 0) && !accepts_state(&fixture, size_bytes - 1));
    fixture.topics[_i == 0 ? 5 : TOKENS - 2] = TOPICS;
    ck_assert(!accepts_state(&fixture, size_bytes));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("lda sampler");
    TCase *tests = test_case(suite, "sampler");
    tcase_add_loop_test(tests, two_draws_in_a_row_follow_the_formula, 0, 2);
    tcase_add_loop_test(tests, simd_and_portable_samplers_draw_the_same_topics, 0, 2);
    tcase_add_loop_test(tests, a_topic_that_the_counts_lack_is_refused, 0, 2);
    tcase_add_loop_test(tests, a_damaged_unit_is_refused, 0, 8);
    tcase_add_loop_test(tests, a_damaged_state_is_refused, 0, 2);
    return suite;
}
