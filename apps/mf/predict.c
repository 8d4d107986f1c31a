/* The mf app's hook `predict`: ratings for pairs of user and item, or each user's top unseen
 * items. */
#include "apps/lib/tsv.h"
#include "apps/mf/saved.h"
#include "common/base/log.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    BATCH_LINES = 1 << 20 /* bounds the text that waits to be printed */
};

typedef struct predictor {
    const struct fps_predict_request *request;
    fps_mf_saved model;
    fps_ratings input;
    uint32_t *rows[FPS_SIDES];        /* in the model, by the number of an asked id */
    const struct fps_rating *records; /* that are being answered */
} predictor;

static void clear_predictor(predictor *a)
{
    fps_mf_saved_clear(&a->model);
    fps_ratings_clear(&a->input);
    g_free(a->rows[FPS_USERS]);
    g_free(a->rows[FPS_ITEMS]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(predictor, clear_predictor)

static void append_id(GString *text, const fps_ids *ids, uint32_t number)
{
    size_t size_bytes = 0;
    const char *id = fps_ids_text(ids, number, &size_bytes);
    fps_tsv_append_id(text, id, size_bytes);
    g_string_append_c(text, '\t');
}

static void end_line(GString *text, const fps_mf_saved *model, float score)
{
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append(text, g_ascii_formatd(number, sizeof number, "%.7g",
                                          fps_mf_prediction(&model->description.scale, score)));
    g_string_append_c(text, '\n');
}

static float score_of(const fps_mf_saved *model, uint32_t user, uint32_t item)
{
    return fps_mf_score(fps_mf_saved_row(model, FPS_USERS, user),
                        fps_mf_saved_row(model, FPS_ITEMS, item), model->description.rank);
}

static void format_pairs(const void *context, size_t first, size_t end, GString *text)
{
    const predictor *a = context;
    for (size_t i = first; i < end; i++) {
        uint32_t user = a->records[i].ids[FPS_USERS], item = a->records[i].ids[FPS_ITEMS];
        append_id(text, a->input.ids[FPS_USERS], user);
        append_id(text, a->input.ids[FPS_ITEMS], item);
        end_line(text, &a->model,
                 score_of(&a->model, a->rows[FPS_USERS][user], a->rows[FPS_ITEMS][item]));
    }
}

struct candidate {
    float score;
    uint32_t item;
};

static int best_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return (a->item > b->item) - (a->item < b->item);
}

/* Leaves up to `top` items in `best`, which has space for twice as many, and returns their count.
 * Each time `best` fills, its worse half is dropped and the threshold rises. */
static size_t choose_items(const fps_mf_saved *model, uint32_t user, size_t top,
                           struct candidate *best)
{
    const uint32_t *seen = model->seen[user] + 1, *seen_end = seen + model->seen[user][0];
    size_t count = 0;
    float threshold = -INFINITY;
    for (uint32_t item = 0; item < model->description.counts[FPS_ITEMS]; item++) {
        if (seen < seen_end && *seen == item) {
            seen++;
            continue;
        }
        float score = score_of(model, user, item);
        if (score > threshold)
            best[count++] = (struct candidate){score, item};
        if (count == 2 * top) {
            qsort(best, count, sizeof *best, best_first);
            count = top;
            threshold = best[top - 1].score;
        }
    }
    qsort(best, count, sizeof *best, best_first);
    return MIN(count, top);
}

static size_t lines_per_record(const predictor *a)
{
    return CLAMP(a->request->top, 1, a->model.description.counts[FPS_ITEMS]);
}

static void format_tops(const void *context, size_t first, size_t end, GString *text)
{
    const predictor *a = context;
    size_t top = lines_per_record(a);
    g_autofree struct candidate *best = g_new(struct candidate, 2 * top);
    for (size_t i = first; i < end; i++) {
        uint32_t user = a->records[i].ids[FPS_USERS];
        size_t count = choose_items(&a->model, a->rows[FPS_USERS][user], top, best);
        for (size_t place = 0; place < count; place++) {
            append_id(text, a->input.ids[FPS_USERS], user);
            g_string_append_printf(text, "%zu\t", place + 1);
            append_id(text, a->model.ids[FPS_ITEMS], best[place].item);
            end_line(text, &a->model, best[place].score);
        }
    }
}

/* Keeps the first record of each user, and returns how many are left. `is_printed` has a flag for
 * each user of the model, so that 27 and 27.0 share one, and then one for each asked user. */
static size_t drop_repeated_users(const predictor *a, struct fps_rating *records, size_t count,
                                  bool *is_printed)
{
    size_t kept = 0, known = fps_ids_count(a->model.ids[FPS_USERS]);
    for (size_t i = 0; i < count; i++) {
        uint32_t user = records[i].ids[FPS_USERS], row = a->rows[FPS_USERS][user];
        bool *flag = &is_printed[row < known ? row : known + user];
        if (!*flag)
            records[kept++] = records[i];
        *flag = true;
    }
    return kept;
}

static bool print_records(predictor *a, const struct fps_rating *records, size_t count,
                          GError **error)
{
    size_t batch = MAX(BATCH_LINES / lines_per_record(a), 1);
    for (size_t done = 0; done < count; done += batch) {
        a->records = records + done;
        struct fps_tsv_lines lines = {MIN(count - done, batch),
                                      a->request->top > 0 ? format_tops : format_pairs, a,
                                      fps_source_resources(a->request->source)->threads};
        if (!fps_tsv_lines_write(&lines, a->request->out))
            return fps_fail_errno(error, FPS_FAILED, "cannot write the predictions");
    }
    return true;
}

static bool print_all(predictor *a, GError **error)
{
    bool is_top = a->request->top > 0;
    if (a->request->header)
        fputs(is_top ? "user\trank\titem\tscore\n" : "user\titem\tprediction\n", a->request->out);
    g_autofree bool *is_printed = g_new0(bool, (size_t)fps_ids_count(a->model.ids[FPS_USERS]) +
                                                   fps_ids_count(a->input.ids[FPS_USERS]));
    for (size_t block = 0; block < a->input.blocks.count; block++) {
        g_autofree struct fps_rating *records = fps_ratings_take(&a->input, block, error);
        size_t count = a->input.blocks.at[block].count;
        if (records == NULL ||
            !print_records(a, records,
                           is_top ? drop_repeated_users(a, records, count, is_printed) : count,
                           error))
            return false;
    }
    return true;
}

static bool read_model(fps_mf_saved *model, const struct fps_predict_request *request,
                       GError **error)
{
    return fps_mf_saved_open(model, request->folder, error) &&
           fps_mf_saved_read_side(model, request->folder, FPS_USERS, error) &&
           fps_mf_saved_read_side(model, request->folder, FPS_ITEMS, error) &&
           (request->top == 0 || fps_mf_saved_read_seen(model, request->folder, error));
}

static bool read_input(predictor *a, GError **error)
{
    struct fps_rating_options options = {FPS_VALUES_IGNORED,
                                         a->request->top > 0 ? a->model.ids[FPS_USERS] : NULL,
                                         .keeps_spellings = true};
    struct fps_plan unused = {0};
    bool ok = fps_ratings_read(a->request->source, &options, &a->input, &unused, error);
    fps_plan_clear(&unused);
    for (size_t side = 0; ok && side < FPS_SIDES; side++)
        a->rows[side] = fps_mf_match_ids(a->input.ids[side], a->model.ids[side]);
    return ok;
}

/* Under --top, the items of the input play no part. */
static void log_unknown_ids(const predictor *a)
{
    for (size_t side = 0; side < (a->request->top > 0 ? FPS_ITEMS : FPS_SIDES); side++) {
        struct fps_excerpt example;
        uint32_t unknown =
            fps_mf_find_unmatched(a->input.ids[side], a->rows[side], a->model.ids[side], &example);
        if (unknown > 0)
            fps_log("%" PRIu32 " of %" PRIu32
                    " different %s not in training, such as \"%s\"; they get no bias or factors",
                    unknown, fps_ids_count(a->input.ids[side]), fps_mf_side_name(side),
                    example.text);
    }
}

bool fps_mf_predict(const struct fps_predict_request *request, GError **error)
{
    g_auto(predictor) a = {.request = request};
    if (!read_model(&a.model, request, error) || !read_input(&a, error) || !print_all(&a, error))
        return false;
    log_unknown_ids(&a);
    return true;
}
