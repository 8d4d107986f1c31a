#include "apps/mf/generate.h"

#include "apps/lib/alias_table.h"
#include "apps/lib/tsv.h"
#include "apps/mf/model.h"
#include "common/base/parallel.h"

#include <inttypes.h>
#include <unistd.h>

#define USER_EXPONENT 0.6
#define ITEM_EXPONENT 0.8
#define MEAN 3.5
#define BIAS_STDDEV 0.4
#define PRODUCT_STDDEV 0.8
#define MAX_NOISE 1000

enum {
    POPULAR_TRIES = 4,
    BYTES_PER_ID = 32, /* beside its row */
};

static bool check_spec(const struct fps_ratings_generator *spec, GError **error)
{
    if (MIN(spec->users, spec->items) < 1 || MAX(spec->users, spec->items) > INT32_MAX)
        return fps_fail(error, FPS_INVALID, "users and items must be from 1 to %d", INT32_MAX);
    if (spec->rank < 1 || spec->rank > FPS_MF_MAX_RANK)
        return fps_fail(error, FPS_INVALID, "the rank must be from 1 to %d", FPS_MF_MAX_RANK);
    if (!(spec->noise >= 0 && spec->noise <= MAX_NOISE))
        return fps_fail(error, FPS_INVALID, "the noise must be from 0 to %d", MAX_NOISE);
    if (spec->ratings < spec->users || spec->ratings > spec->users * spec->items)
        return fps_fail(error, FPS_INVALID,
                        "%" PRIu64 " users and %" PRIu64 " items make from %" PRIu64 " to %" PRIu64
                        " ratings, not %" PRIu64,
                        spec->users, spec->items, spec->users, spec->users * spec->items,
                        spec->ratings);
    double needed =
        (double)spec->ratings * sizeof(struct fps_rating) +
        (double)(spec->users + spec->items) * (double)(spec->rank * sizeof(float) + BYTES_PER_ID);
    double memory = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    return needed <= memory ||
           fps_fail(error, FPS_INVALID, "these ratings need %.1f GB, and this machine has %.1f GB",
                    needed / 1e9, memory / 1e9);
}

static float *random_rows(uint64_t count, uint64_t rank, struct fps_random *random)
{
    double stddev = sqrt(PRODUCT_STDDEV / sqrt((double)rank));
    float *rows = g_new(float, count *(rank + 1));
    for (size_t cell = 0; cell < count * (rank + 1); cell++)
        rows[cell] =
            (float)(fps_random_normal(random) * (cell % (rank + 1) == 0 ? BIAS_STDDEV : stddev));
    return rows;
}

/* The ids from 1 in random order, so that an id says nothing of popularity. */
static uint32_t *shuffled_ids(uint64_t count, struct fps_random *random)
{
    uint32_t *ids = g_new0(uint32_t, count);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t place = fps_random_below(random, i + 1);
        ids[i] = ids[place];
        ids[place] = i + 1;
    }
    return ids;
}

/* Each user takes a share of the ratings that are left. Nobody rates over half of the items
 * unless the count demands it. */
static uint32_t *user_sizes(const struct fps_ratings_generator *spec)
{
    uint64_t left = spec->ratings;
    uint64_t max = MAX(spec->items / 2, (left + spec->users - 1) / spec->users);
    double weight_left = 0;
    for (uint64_t user = spec->users; user > 0; user--)
        weight_left += pow((double)user, -USER_EXPONENT);
    uint32_t *sizes = g_new(uint32_t, spec->users);
    for (uint64_t user = 0; user < spec->users; user++) {
        double weight = pow((double)user + 1, -USER_EXPONENT);
        uint64_t later = spec->users - user - 1;
        uint64_t share = (uint64_t)llround((double)left * weight / fmax(weight_left, weight));
        uint64_t min = left > later * max ? left - later * max : 1;
        sizes[user] = (uint32_t)CLAMP(share, min, MIN(max, left - later));
        left -= sizes[user];
        weight_left -= weight;
    }
    return sizes;
}

/* An item whose mark is not yet `mark`: by popularity, or any once the popular ones are taken. */
static uint32_t draw_item(const fps_alias_table *popularity, uint32_t *marks, uint32_t mark,
                          struct fps_random *random)
{
    uint32_t item = fps_alias_table_draw(popularity, random);
    for (int tries = 1; marks[item] == mark; tries++)
        item = tries < POPULAR_TRIES ? fps_alias_table_draw(popularity, random)
                                     : (uint32_t)fps_random_below(random, popularity->count);
    marks[item] = mark;
    return item;
}

static void draw_ratings(const struct fps_ratings_generator *spec, struct fps_rating *next,
                         struct fps_random *random)
{
    size_t width = spec->rank + 1;
    g_autofree float *users = random_rows(spec->users, spec->rank, random);
    g_autofree float *items = random_rows(spec->items, spec->rank, random);
    g_autofree uint32_t *user_ids = shuffled_ids(spec->users, random);
    g_autofree uint32_t *item_ids = shuffled_ids(spec->items, random);
    g_autofree uint32_t *sizes = user_sizes(spec);
    g_autofree uint32_t *marks = g_new0(uint32_t, spec->items);
    g_autofree fps_alias_table *popularity = fps_alias_table_new_zipf(spec->items, ITEM_EXPONENT);
    for (uint32_t user = 0; user < spec->users; user++) {
        for (uint32_t i = 0; i < sizes[user]; i++) {
            uint32_t item = draw_item(popularity, marks, user + 1, random);
            double value = MEAN + spec->noise * fps_random_normal(random) +
                           fps_mf_score(users + user * width, items + item * width, spec->rank);
            *next++ = (struct fps_rating){{user_ids[user], item_ids[item]}, (float)value};
        }
    }
}

static void shuffle(struct fps_rating *ratings, size_t count, struct fps_random *random)
{
    for (size_t i = 1; i < count; i++) {
        size_t place = fps_random_below(random, i + 1);
        struct fps_rating moved = ratings[place];
        ratings[place] = ratings[i];
        ratings[i] = moved;
    }
}

static void format_ratings(const void *context, size_t first, size_t end, GString *text)
{
    const struct fps_rating *ratings = context;
    for (size_t i = first; i < end; i++) {
        char line[4 * FPS_NUMBER_BYTES];
        char *at = line;
        for (size_t side = 0; side < FPS_SIDES; side++) {
            at = fps_format_count(at, ratings[i].ids[side]);
            *at++ = ' ';
        }
        at = fps_format_thousandths(at, lrint(ratings[i].value * 1e3));
        *at++ = '\n';
        g_string_append_len(text, line, at - line);
    }
}

bool fps_generate_ratings(const struct fps_ratings_generator *spec, FILE *out, uint64_t *records,
                          GError **error)
{
    if (!check_spec(spec, error))
        return false;
    struct fps_random random = fps_random_stream(spec->seed, 0, 0);
    g_autofree struct fps_rating *ratings = g_new0(struct fps_rating, spec->ratings);
    draw_ratings(spec, ratings, &random);
    shuffle(ratings, spec->ratings, &random);
    *records = spec->ratings;
    struct fps_tsv_lines lines = {spec->ratings, format_ratings, ratings, fps_core_count()};
    return fps_tsv_lines_write(&lines, out) ||
           fps_fail_errno(error, FPS_FAILED, "cannot write the ratings");
}
