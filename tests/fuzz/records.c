#include "tests/fuzz/records.h"

#include "common/base/random.h"
#include "common/input/formats/corpus/corpus.h"
#include "common/input/formats/graph/graph.h"
#include "common/input/formats/ratings/ratings.h"

/* For the checks that loop over every id and record, whose coverage would not guide the fuzzer. */
#define UNTRACED __attribute__((no_sanitize("coverage")))

UNTRACED static uint64_t chain(uint64_t sum, const void *data, size_t size_bytes)
{
    for (size_t i = 0; i < size_bytes; i++)
        sum = sum * 257 + ((const uint8_t *)data)[i];
    return fps_mix64(sum + size_bytes);
}

enum order {
    ANY_ORDER,
    CANONICAL,
};

UNTRACED static uint64_t check_ids(const fps_ids *ids, enum order order)
{
    uint64_t sum = 0;
    for (uint32_t number = 0; number < fps_ids_count(ids); number++) {
        size_t size_bytes = 0;
        const char *text = fps_ids_text(ids, number, &size_bytes);
        g_assert(size_bytes > 0 && size_bytes <= FPS_MAX_ID_BYTES);
        g_assert(g_utf8_validate_len(text, size_bytes, NULL));
        g_assert(order == ANY_ORDER || number == 0 || fps_ids_compare(ids, number - 1, number) < 0);
        sum = chain(sum, text, size_bytes);
    }
    g_autoptr(GBytes) packed = fps_ids_pack(ids, NULL);
    g_autoptr(fps_ids) unpacked = fps_ids_unpack(packed, NULL);
    g_assert(unpacked != NULL);
    return sum;
}

static GByteArray *join_blocks(fps_spool *spool)
{
    GByteArray *all = g_byte_array_new();
    for (size_t index = 0; index < fps_spool_count(spool); index++) {
        g_autoptr(GBytes) block = fps_spool_take(spool, index, NULL);
        g_byte_array_append(all, g_bytes_get_data(block, NULL), (guint)g_bytes_get_size(block));
    }
    return all;
}

static uint64_t check_graph(const struct fps_graph *graph, bool weighted)
{
    uint64_t sum = check_ids(graph->ids, CANONICAL);
    size_t arc_bytes = weighted ? sizeof(struct fps_weighted_arc) : sizeof(struct fps_arc);
    g_autoptr(GByteArray) arcs = join_blocks(graph->arcs);
    g_assert(arcs->len == graph->arc_count * arc_bytes);
    for (size_t at = 0; at < arcs->len; at += arc_bytes) {
        struct fps_weighted_arc arc = {0};
        memcpy(&arc, arcs->data + at, arc_bytes);
        g_assert(MAX(arc.source, arc.target) < fps_ids_count(graph->ids));
        g_assert(isfinite(arc.weight) && !signbit(arc.weight));
        sum += chain(0, &arc, sizeof arc);
    }
    return sum;
}

bool fuzz_read_graph(fps_source *source, const char *letters, struct fps_plan *plan, uint64_t *sum,
                     GError **error)
{
    struct fps_graph_options options = {strchr(letters, 'w') != NULL,
                                        {strchr(letters, 'u') != NULL, 1}};
    struct fps_graph graph;
    if (!fps_graph_read(source, &options, &graph, plan, error))
        return false;
    *sum = check_graph(&graph, options.weighted);
    fps_graph_clear(&graph);
    return true;
}

static uint64_t check_ratings(fps_ratings *ratings)
{
    uint64_t sum = check_ids(ratings->ids[FPS_USERS], CANONICAL) -
                   2 * check_ids(ratings->ids[FPS_ITEMS], CANONICAL);
    uint64_t count = 0;
    for (size_t b = 0; b < ratings->blocks.count; b++) {
        g_assert(ratings->blocks.at[b].first == count);
        g_autofree struct fps_rating *records = fps_ratings_take(ratings, b, NULL);
        for (size_t i = 0; i < ratings->blocks.at[b].count; i++, count++) {
            for (size_t side = 0; side < FPS_SIDES; side++)
                g_assert(records[i].ids[side] < fps_ids_count(ratings->ids[side]));
            g_assert(isfinite(records[i].value));
            sum = chain(sum, &records[i], sizeof records[i]);
        }
    }
    g_assert(count == ratings->count);
    return sum;
}

static fps_ids *known_users(const char *letters)
{
    const char *names[] = {"1", "ann", strchr(letters, 'L') != NULL ? "Ann Lee" : "bob"};
    fps_ids *users = fps_ids_new(G_N_ELEMENTS(names));
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        fps_ids_append(users, names[i], strlen(names[i]));
    return users;
}

bool fuzz_read_ratings(fps_source *source, const char *letters, struct fps_plan *plan,
                       uint64_t *sum, GError **error)
{
    g_autoptr(fps_ids) users = strpbrk(letters, "lL") != NULL ? known_users(letters) : NULL;
    struct fps_rating_options options = {strchr(letters, 'o') != NULL   ? FPS_VALUES_OPTIONAL
                                         : strchr(letters, 'i') != NULL ? FPS_VALUES_IGNORED
                                                                        : FPS_VALUES_REQUIRED,
                                         .listed_users = users};
    g_auto(fps_ratings) ratings = {0};
    if (!fps_ratings_read(source, &options, &ratings, plan, error))
        return false;
    *sum = check_ratings(&ratings);
    return true;
}

bool fuzz_read_matrix(fps_source *source, const char *letters, struct fps_plan *plan, uint64_t *sum,
                      GError **error)
{
    fuzz_read_fn *read = strchr(letters, 'r') != NULL ? fuzz_read_ratings : fuzz_read_graph;
    return read(source, letters, plan, sum, error);
}

static uint64_t check_corpus(const struct fps_corpus *corpus)
{
    uint64_t sum =
        check_ids(corpus->words, CANONICAL) - 2 * check_ids(corpus->documents, ANY_ORDER);
    g_autoptr(GByteArray) terms = join_blocks(corpus->terms);
    for (size_t at = 0; at < terms->len; at += sizeof(struct fps_term)) {
        struct fps_term term;
        memcpy(&term, terms->data + at, sizeof term);
        g_assert(term.word < fps_ids_count(corpus->words));
        g_assert(term.document < fps_ids_count(corpus->documents));
        g_assert(term.count > 0 && term.count <= INT32_MAX);
        sum += chain(0, &term, sizeof term);
    }
    return sum;
}

bool fuzz_read_corpus(fps_source *source, G_GNUC_UNUSED const char *letters, struct fps_plan *plan,
                      uint64_t *sum, GError **error)
{
    struct fps_corpus corpus;
    bool ok = fps_corpus_read(source, &corpus, plan, error);
    if (ok)
        *sum = check_corpus(&corpus);
    fps_corpus_clear(&corpus);
    return ok;
}
