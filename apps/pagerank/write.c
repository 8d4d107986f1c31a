/* The PageRank app's hook `write`: ranks.tsv, and its first lines for the terminal. */
#include "apps/lib/sort.h"
#include "apps/lib/tsv.h"
#include "apps/pagerank/model.h"
#include "common/base/parallel.h"
#include "common/base/text.h"

#include <math.h>

enum {
    F32_DIGITS = 10, /* more than the shares hold, so that the file sums to 1 within 1e-9 */
    SIGNIFICAND_BITS = 50,
    EXPONENT_BIAS = 400,
    CHUNK_VERTICES = 1 << 15,
    BATCH_LINES = 128,
    HEADLINE_VERTICES = 10,
    HEADLINE_ID_CHARACTERS = 60,
};

struct ranking {
    const fps_ids *ids;
    const struct fps_keyed *order; /* of id numbers */
    uint32_t count;
    int digits;
};

/* Vertices are sorted by their ranks as printed, so that what looks like a tie is one. */
static uint64_t key_of(struct fps_decimal rank)
{
    uint64_t exponent = rank.significand != 0 ? (uint64_t)(rank.exponent + EXPONENT_BIAS) : 0;
    return ~(exponent << SIGNIFICAND_BITS | rank.significand);
}

static struct fps_decimal rank_at(const struct ranking *ranking, size_t place)
{
    uint64_t bits = ~ranking->order[place].key;
    return (struct fps_decimal){
        .significand = bits % (UINT64_C(1) << SIGNIFICAND_BITS),
        .exponent = bits != 0 ? (int)(bits >> SIGNIFICAND_BITS) - EXPONENT_BIAS : 0,
        .digits = ranking->digits,
    };
}

/* In rank order the ids lie all over memory. Looking up a batch first lets the cache misses
 * overlap. */
static void format_batch(const struct ranking *ranking, size_t first, size_t count, GString *text)
{
    const char *ids[BATCH_LINES];
    size_t sizes_bytes[BATCH_LINES];
    for (size_t i = 0; i < count; i++) {
        ids[i] = fps_ids_text(ranking->ids, ranking->order[first + i].item, &sizes_bytes[i]);
        __builtin_prefetch(ids[i]);
    }
    for (size_t i = 0; i < count; i++) {
        fps_tsv_append_id(text, ids[i], sizes_bytes[i]);
        fps_tsv_append_number(text, rank_at(ranking, first + i));
        g_string_append_c(text, '\n');
    }
}

static void format_lines(const void *ranking, size_t first, size_t end, GString *text)
{
    for (size_t place = first; place < end; place += BATCH_LINES)
        format_batch(ranking, place, MIN(end - place, BATCH_LINES), text);
}

static char *shown_id(const fps_ids *ids, uint32_t number)
{
    size_t size_bytes = 0;
    const char *text = fps_ids_text(ids, number, &size_bytes);
    g_autofree char *id = g_strndup(text, size_bytes);
    g_autofree char *printable = fps_text_printable(id);
    if (g_utf8_strlen(printable, -1) <= HEADLINE_ID_CHARACTERS)
        return g_steal_pointer(&printable);
    *g_utf8_offset_to_pointer(printable, HEADLINE_ID_CHARACTERS - 3) = '\0';
    return g_strconcat(printable, "...", NULL);
}

/* The ids come last, so that the columns line up whatever script they are in. */
static void append_headline(const struct ranking *ranking, GString *headline)
{
    g_string_append_printf(headline, "%3s  %-10s  %s\n", "#", "rank", "id");
    for (uint32_t place = 0; place < MIN(ranking->count, HEADLINE_VERTICES); place++) {
        struct fps_decimal rank = rank_at(ranking, place);
        g_autofree char *id = shown_id(ranking->ids, ranking->order[place].item);
        g_string_append_printf(headline, "%3u  %.8f  %s\n", place + 1,
                               (double)rank.significand * pow(10, rank.exponent - rank.digits + 1),
                               id);
    }
}

/* Fills `ranks` by row, and returns their sum, or NaN if any is not a rank. */
static double restore_ranks(const fps_vertices *vertices, GBytes *table, enum fps_cell_type type,
                            double *ranks)
{
    const struct fps_table shape = {.type = type, .rows = vertices->count, .width = 1};
    if (g_bytes_get_size(table) != fps_table_bytes(&shape))
        return NAN;
    const void *shares = g_bytes_get_data(table, NULL);
    long double sum = 0;
    for (uint32_t row = 0; row < vertices->count; row++) {
        ranks[row] =
            fps_cell_get(shares, type, row) * fps_rank_per_share(vertices->out_weights[row]);
        if (ranks[row] < 0)
            return NAN;
        sum += ranks[row];
    }
    return (double)sum;
}

struct key_builder {
    const fps_vertices *vertices;
    const double *ranks; /* by row */
    double sum;
    int digits;
    struct fps_keyed *keyed; /* by id number, an order that the sort keeps among ties */
};

static bool make_keys(void *context, size_t chunk, G_GNUC_UNUSED unsigned thread,
                      G_GNUC_UNUSED GError **error)
{
    const struct key_builder *key_builder = context;
    size_t end = MIN((chunk + 1) * CHUNK_VERTICES, key_builder->vertices->count);
    for (size_t id = chunk * CHUNK_VERTICES; id < end; id++) {
        double rank = key_builder->ranks[key_builder->vertices->rows[id]] / key_builder->sum;
        uint64_t key = key_of(fps_decimal_round(rank, key_builder->digits));
        key_builder->keyed[id] = (struct fps_keyed){key, (uint32_t)id};
    }
    return true;
}

bool fps_pagerank_write(const struct fps_model *model, const char *folder, GString *headline,
                        GError **error)
{
    g_auto(fps_vertices) vertices = {0};
    if (!fps_vertices_load(&vertices, model->builder, error) ||
        !fps_vertices_load_ids(&vertices, model->builder, error))
        return false;
    uint32_t count = vertices.count;
    enum fps_cell_type type = fps_pagerank_cell_type(model->job->params);
    g_autofree struct fps_keyed *keyed = g_new(struct fps_keyed, count);
    g_autofree void *scratch = g_new(struct fps_keyed, count);
    double *ranks = scratch;
    double sum = restore_ranks(&vertices, model->tables[FPS_SHARES], type, ranks);
    if (!isnormal(sum))
        return fps_fail(error, FPS_FAILED, "the model does not hold ranks for the job's graph");

    int digits = type == FPS_F64 ? FPS_MAX_DIGITS : F32_DIGITS;
    struct key_builder key_builder = {&vertices, ranks, sum, digits, keyed};
    fps_parallel_for(count / CHUNK_VERTICES + 1, model->threads, make_keys, &key_builder, NULL);
    const struct fps_keyed *order = fps_sort(keyed, scratch, count, sizeof *keyed);
    struct ranking ranking = {vertices.ids, order, count, digits};
    append_headline(&ranking, headline);
    struct fps_tsv_lines lines = {count, format_lines, &ranking, model->threads};
    return fps_tsv_write(folder, FPS_RANKS_FILE, FPS_RANKS_HEADER, &lines, error);
}
