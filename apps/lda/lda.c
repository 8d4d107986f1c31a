/* The app `lda`: topic modelling by latent Dirichlet allocation, with collapsed Gibbs sampling.
 *
 * A unit is some documents, and its state is the topic of each of their tokens. A sweep takes
 * several rounds. In each, a unit samples one stripe (a range) of its tokens against the round's
 * counts plus its own changes, and pushes those changes. */
#include "apps/lda/memory.h"
#include "apps/lda/model.h"
#include "apps/lda/sampler.h"

#include <math.h>

enum kind {
    KIND_INIT, /* gives each token a topic at random */
    KIND_SAMPLE,
    KIND_MEASURE, /* sums the likelihood */
    KIND_FINISH,  /* does so too, and writes the documents' counts */
};

enum {
    ARG_STRIPE = 0,
    ARG_STRIPES = 1,
    TOTAL_LIKELIHOOD = 0,
    METRIC_LIKELIHOOD = 0,
    SWEEPS_PER_MEASURE = 20,
};

static bool has_shape(const struct fps_table *table, enum fps_cell_type type, uint64_t max_rows,
                      uint64_t topics)
{
    return table->type == type && table->rows <= max_rows && table->width == topics &&
           !fps_digest_is_set(&table->initial);
}

static bool check_plan(const fps_job *job, const struct fps_plan *plan, GError **error)
{
    const struct fps_lda_params *params = job->params;
    const struct fps_table *tables = plan->tables.at;
    bool fits = plan->tables.count == FPS_LDA_TABLES &&
                fps_plan_metadata(plan, FPS_META_TOKENS) >= 1 &&
                has_shape(&tables[FPS_WORD_TOPICS], FPS_COUNTS, FPS_MAX_WORDS, params->topics) &&
                has_shape(&tables[FPS_TOPIC_TOTALS], FPS_I32, 1, params->topics) &&
                has_shape(&tables[FPS_DOC_TOPICS], FPS_COUNTS, INT32_MAX, params->topics) &&
                tables[FPS_WORD_TOPICS].in_model && tables[FPS_DOC_TOPICS].in_model;
    FPS_EACH (unit, plan->units)
        fits = fits && unit->group == 0;
    return fits || fps_fail(error, FPS_INVALID, "the plan is not that of this LDA job");
}

static bool check_unit(G_GNUC_UNUSED const fps_job *job, const struct fps_plan *plan,
                       const void *input, size_t input_bytes, GError **error)
{
    return fps_lda_unit_check(input, input_bytes, plan->tables.at[FPS_DOC_TOPICS].rows,
                              plan->tables.at[FPS_WORD_TOPICS].rows, error);
}

static struct fps_step step_of(enum kind kind, uint64_t stripe, uint64_t stripes)
{
    struct fps_table_use counts = {
        .read = kind != KIND_INIT,
        .combine = kind == KIND_INIT || kind == KIND_SAMPLE ? FPS_ADD : FPS_UNTOUCHED,
    };
    return (struct fps_step){
        .kind = kind,
        .args = {[ARG_STRIPE] = (double)stripe, [ARG_STRIPES] = (double)stripes},
        .tables[FPS_WORD_TOPICS] = counts,
        .tables[FPS_TOPIC_TOTALS] = counts,
        .tables[FPS_DOC_TOPICS].combine = kind == KIND_FINISH ? FPS_ADD : FPS_UNTOUCHED,
    };
}

static bool next_round(const fps_job *job, const struct fps_plan *plan, const double *totals,
                       struct fps_driver *driver, G_GNUC_UNUSED GError **error)
{
    uint64_t stripes = fps_lda_exchanges(job->params, plan), stripe = 0;
    uint64_t last = driver->step.kind;
    enum kind kind = totals == NULL ? KIND_INIT : KIND_SAMPLE;
    if (totals != NULL && (last == KIND_MEASURE || last == KIND_FINISH)) {
        driver->metrics[METRIC_LIKELIHOOD] =
            totals[TOTAL_LIKELIHOOD] / fps_plan_metadata(plan, FPS_META_TOKENS);
    } else if (last == KIND_SAMPLE) {
        stripe = ((uint64_t)driver->step.args[ARG_STRIPE] + 1) % stripes;
        if (stripe == 0 && ++driver->iterations % SWEEPS_PER_MEASURE == 0)
            kind = KIND_MEASURE;
    }
    if (totals != NULL && driver->iterations >= job->iterations)
        kind = KIND_FINISH;
    if (last == KIND_FINISH)
        driver->stop_reason = "iterations";
    double sweeps_left = (double)(job->iterations - driver->iterations);
    driver->rounds_left = kind == KIND_SAMPLE ? sweeps_left * (double)stripes - (double)stripe : 1;
    driver->step = step_of(kind, stripe, stripes);
    return true;
}

static bool open_samplers(const fps_job *job, const struct fps_plan *plan,
                          const struct fps_worker_env *env, struct fps_worker_state *worker_state,
                          G_GNUC_UNUSED GError **error)
{
    const struct fps_lda_params *params = job->params;
    struct fps_sampler_options options = {
        .topics = (uint32_t)params->topics,
        .words = (uint32_t)plan->tables.at[FPS_WORD_TOPICS].rows,
        .alpha = params->alpha,
        .beta = params->beta,
        .method = fps_lda_method_for(params->topics),
    };
    GPtrArray *samplers = g_ptr_array_new_with_free_func((GDestroyNotify)fps_sampler_free);
    while (samplers->len < env->threads)
        g_ptr_array_add(samplers, fps_sampler_new(options));
    worker_state->self = samplers;
    return true;
}

static void close_samplers(void *samplers)
{
    g_ptr_array_unref(samplers);
}

/* Makes `topics` the unit's state, and takes ownership of it. */
static void save_topics(fps_contribution *out, const struct fps_lda_unit *unit, uint16_t *topics)
{
    fps_contribution_set_state(out, g_bytes_new_take(topics, unit->head.tokens * sizeof *topics));
}

static bool init_topics(const struct fps_update *update, const struct fps_lda_unit *unit,
                        fps_contribution *out, GError **error)
{
    const struct fps_lda_params *params = update->job->params;
    struct fps_random random = update->random;
    uint32_t tokens = unit->head.tokens;
    uint16_t *topics = g_new(uint16_t, tokens + 1);
    g_autofree double *totals = g_new0(double, params->topics);
    struct fps_count_change *changes = fps_contribution_changes(out, FPS_WORD_TOPICS, tokens);
    for (uint32_t token = 0; token < tokens; token++) {
        topics[token] = (uint16_t)fps_random_below(&random, params->topics);
        changes[token] = (struct fps_count_change){unit->words[token], topics[token], 1};
        totals[topics[token]]++;
    }
    fps_contribution_changed(out, FPS_WORD_TOPICS, tokens);
    save_topics(out, unit, topics);
    return fps_contribution_add(out, FPS_TOPIC_TOTALS, 0, totals, params->topics, error);
}

static bool sample(const struct fps_update *update, const struct fps_lda_unit *unit,
                   uint16_t *topics, fps_contribution *out, GError **error)
{
    const struct fps_lda_params *params = update->job->params;
    double index = update->step->args[ARG_STRIPE], stripes = update->step->args[ARG_STRIPES];
    if (!(index >= 0 && index + 1 <= stripes && stripes <= UINT16_MAX))
        return fps_fail(error, FPS_INVALID, "the step names no stripe");
    g_autofree double *total_changes = g_new(double, params->topics);
    struct fps_stripe stripe = {
        .unit = unit,
        .first = (uint32_t)(unit->head.tokens * index / stripes),
        .end = (uint32_t)(unit->head.tokens * (index + 1) / stripes),
        .rows = update->tables[FPS_WORD_TOPICS],
        .totals = update->tables[FPS_TOPIC_TOTALS],
        .random = update->random,
        .total_changes = total_changes,
    };
    stripe.topics = topics;
    stripe.changes =
        fps_contribution_changes(out, FPS_WORD_TOPICS, 2 * (size_t)(stripe.end - stripe.first));
    if (!fps_sampler_run(g_ptr_array_index((GPtrArray *)update->state_on_worker, update->thread),
                         &stripe))
        return fps_fail(error, FPS_INVALID, "the unit's state does not agree with the counts");
    fps_contribution_changed(out, FPS_WORD_TOPICS, stripe.change_count);
    return fps_contribution_add(out, FPS_TOPIC_TOTALS, 0, total_changes, params->topics, error);
}

/* log Γ(prior + count) − log Γ(prior) */
static double log_rise(double prior, double count)
{
    int sign = 0;
    return count == 1 ? log(prior) : lgamma_r(prior + count, &sign) - lgamma_r(prior, &sign);
}

/* The unit's share of log p(w | z) = Σ_wk rise(β, n_wk) − Σ_k rise(V β, n_k). */
static double measure_words(const struct fps_update *update)
{
    const struct fps_lda_params *params = update->job->params;
    const struct fps_count_row *rows = update->tables[FPS_WORD_TOPICS];
    const int32_t *totals = update->tables[FPS_TOPIC_TOTALS];
    uint64_t words = update->plan->tables.at[FPS_WORD_TOPICS].rows;
    size_t units = update->plan->units.count;
    double sum = 0;
    for (uint64_t word = update->unit; word < words; word += units)
        for (size_t i = 0; i < rows[word].length; i++)
            sum += log_rise(params->beta, rows[word].counts[i].count);
    for (uint64_t topic = update->unit; topic < params->topics; topic += units)
        sum -= log_rise((double)words * params->beta, totals[topic]);
    return sum;
}

/* The unit's share of log p(z) = Σ_dk rise(α, n_dk) − Σ_d rise(K α, n_d). `cells` gets each
 * n_dk. */
static double measure_documents(const struct fps_lda_params *params,
                                const struct fps_lda_unit *unit, const uint16_t *topics,
                                struct fps_count_change *cells, size_t *cell_count)
{
    g_autofree int32_t *counts = g_new0(int32_t, params->topics);
    double sum = 0;
    for (uint32_t d = 0; d < unit->head.documents; d++) {
        uint32_t start = fps_lda_document_start(unit, d);
        sum -= log_rise((double)params->topics * params->alpha, unit->ends[d] - start);
        for (uint32_t token = start; token < unit->ends[d]; token++)
            counts[topics[token]]++;
        for (uint32_t token = start; token < unit->ends[d]; token++) {
            uint16_t topic = topics[token];
            if (counts[topic] == 0)
                continue;
            sum += log_rise(params->alpha, counts[topic]);
            if (cells != NULL)
                cells[(*cell_count)++] =
                    (struct fps_count_change){unit->head.first_document + d, topic, counts[topic]};
            counts[topic] = 0;
        }
    }
    return sum;
}

static void measure(const struct fps_update *update, const struct fps_lda_unit *unit,
                    const uint16_t *topics, fps_contribution *out)
{
    struct fps_count_change *cells = NULL;
    size_t count = 0;
    if (update->step->kind == KIND_FINISH) {
        const GPtrArray *samplers = update->state_on_worker;
        for (guint i = 0; i < samplers->len; i++)
            fps_sampler_trim(samplers->pdata[i]);
        cells = fps_contribution_changes(out, FPS_DOC_TOPICS, unit->head.tokens);
    }
    fps_contribution_totals(out)[TOTAL_LIKELIHOOD] =
        measure_words(update) + measure_documents(update->job->params, unit, topics, cells, &count);
    fps_contribution_changed(out, FPS_DOC_TOPICS, count);
}

/* A unit reads the rows of its tokens' words, and those that measure_words gives it. */
static bool reads(const struct fps_update *update, size_t table, struct fps_read_set read_set)
{
    if (table != FPS_WORD_TOPICS)
        return false;
    struct fps_lda_unit unit = fps_lda_unit_view(update->input);
    for (uint32_t token = 0; token < unit.head.tokens; token++)
        fps_read_set_add(read_set, unit.words[token]);
    for (uint64_t word = update->unit; word < update->plan->tables.at[table].rows;
         word += update->plan->units.count)
        fps_read_set_add(read_set, word);
    return true;
}

static bool update_unit(const struct fps_update *update, fps_contribution *out, GError **error)
{
    const struct fps_lda_params *params = update->job->params;
    struct fps_lda_unit unit = fps_lda_unit_view(update->input);
    if (update->step->kind == KIND_INIT)
        return init_topics(update, &unit, out, error);
    g_autofree uint16_t *topics = fps_lda_state_copy(&unit, update->state, params->topics, error);
    if (topics == NULL)
        return false;
    if (update->step->kind != KIND_SAMPLE) {
        measure(update, &unit, topics, out);
        return true;
    }
    if (!sample(update, &unit, topics, out, error))
        return false;
    save_topics(out, &unit, g_steal_pointer(&topics));
    return true;
}

const struct fps_app fps_lda_app = {
    .name = "lda",
    .summary = "finds the topics of documents",
    .formats = (const char *const[]){"text", "csv", "jsonl", "uci", "ldac", NULL},
    .metrics = (const char *const[]){"log_likelihood", NULL},
    .default_iterations = 200,
    .layout = 2,
    .totals = 1,
    .has_state = true,
    .settings = fps_lda_settings,
    .params_bytes = sizeof(struct fps_lda_params),
    .preparation_params = (const char *const[]){"stop_words", "min_documents", "max_share", NULL},
    .prepare = fps_lda_prepare,
    .start = fps_lda_start,
    .check_plan = check_plan,
    .check_unit = check_unit,
    .next_round = next_round,
    .memory = fps_lda_memory,
    .open = open_samplers,
    .close = close_samplers,
    .reads = reads,
    .update = update_unit,
    .write = fps_lda_write,
    .predict = fps_lda_predict,
};
