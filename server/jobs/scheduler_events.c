#include "server/jobs/scheduler_events.h"

#include "common/base/text.h"

#include <math.h>

#define NOTABLE_SLOWDOWN 1.2

enum {
    MAX_SAMPLES = 1024
};

const char *fps_notice_type(const struct fps_notice *notice)
{
    static const char *const types[] = {
        [FPS_NOTICE_MOVE] = "move",         [FPS_NOTICE_REFUSAL] = "move_refused",
        [FPS_NOTICE_HANDOVER] = "handover", [FPS_NOTICE_PROPORTIONAL_MOVE] = "move",
        [FPS_NOTICE_STEAL] = "rescue",
    };
    return types[notice->kind];
}

json_t *fps_notice_details(const struct fps_notice *notice, uint64_t round)
{
    json_t *details =
        json_pack("{so ss ss so}", "after_round", fps_json_count(round), "from", notice->from, "to",
                  notice->to, "units", fps_json_count(notice->units));
    if (notice->kind != FPS_NOTICE_HANDOVER)
        json_object_update_new(
            details, json_pack("{so so}", "bytes", fps_json_count(notice->bytes), "slowdown",
                               fps_json_real(nearbyint(notice->slowdown * 100) / 100)));
    if (notice->from_seconds > 0)
        json_object_update_new(
            details, json_pack("{so so}", "from_seconds", fps_json_seconds(notice->from_seconds),
                               "to_seconds", fps_json_seconds(notice->to_seconds)));
    if (notice->kind == FPS_NOTICE_MOVE || notice->kind == FPS_NOTICE_REFUSAL)
        json_object_update_new(
            details,
            json_pack("{so so so so}", "before_seconds", fps_json_seconds(notice->before_seconds),
                      "after_seconds", fps_json_seconds(notice->after_seconds), "transfer_seconds",
                      fps_json_seconds(notice->transfer_seconds), "paying_rounds",
                      fps_json_count((uint64_t)notice->rounds)));
    return details;
}

char *fps_notice_sentence(const struct fps_notice *notice)
{
    g_autofree char *what =
        g_strdup_printf("%" G_GUINT64_FORMAT " unit%s from %s to %s", notice->units,
                        fps_plural(notice->units), notice->from, notice->to);
    if (notice->kind == FPS_NOTICE_HANDOVER)
        return g_strdup_printf("moved %s", what);
    if (notice->kind == FPS_NOTICE_PROPORTIONAL_MOVE)
        return g_strdup_printf("moving %s: %s gets through %.2fx as many records a second", what,
                               notice->to, notice->slowdown);
    g_autofree char *from = fps_text_duration(notice->from_seconds);
    g_autofree char *to = fps_text_duration(notice->to_seconds);
    g_autofree char *before = fps_text_duration(notice->before_seconds);
    g_autofree char *after = fps_text_duration(notice->after_seconds);
    g_autofree char *transfer = fps_text_duration(notice->transfer_seconds);
    g_autofree char *slower = notice->slowdown >= NOTABLE_SLOWDOWN
                                  ? g_strdup_printf("is %.1fx slower and ", notice->slowdown)
                                  : g_strdup("");
    if (notice->kind == FPS_NOTICE_STEAL)
        return g_strdup_printf("moved %s within the round: %s %sis predicted to take %s against %s",
                               what, notice->from, slower, from, to);
    bool refused = notice->kind == FPS_NOTICE_REFUSAL;
    return g_strdup_printf("%s %s: %s %sis predicted to take %s against %s; the round %s from %s "
                           "to %s, which over %.0f rounds %s %s of transfer",
                           refused ? "not moving" : "moving", what, notice->from, slower, from, to,
                           refused ? "would fall" : "falls", before, after, floor(notice->rounds),
                           refused ? "does not pay for" : "pays for", transfer);
}

/* Four digits are more than a timing has. */
static json_t *rounded(double value)
{
    double scale = value > 0 ? pow(10, 3 - floor(log10(value))) : 1;
    return fps_json_real(nearbyint(value * scale) / scale);
}

static json_t *rounded_list(const double *values, size_t count)
{
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, rounded(values[i]));
    return list;
}

static json_t *samples_json(const fps_capacity *model, const struct fps_plan *plan)
{
    json_t *samples = json_array();
    size_t stride = (plan->units.count + MAX_SAMPLES - 1) / MAX_SAMPLES;
    struct fps_unit_sample sample;
    for (size_t u = 0; u < plan->units.count; u += stride)
        if (fps_capacity_sample(model, u, &sample))
            json_array_append_new(
                samples,
                json_pack("{so so so so so}", "unit", fps_json_count(u), "worker",
                          fps_json_count(sample.rank), "moments",
                          rounded_list(plan->units.at[u].moments, FPS_MOMENTS), "cpu_seconds",
                          rounded(sample.measured_seconds), "predicted_seconds",
                          rounded(sample.predicted_seconds > 0 ? sample.predicted_seconds : NAN)));
    return samples;
}

json_t *fps_capacity_details(const fps_run *run, const struct fps_plan *plan, uint64_t kind)
{
    const fps_capacity *model = fps_run_model(run, kind);
    if (model == NULL)
        return NULL;
    json_t *workers = json_array();
    for (fps_worker_rank rank = 0; rank < fps_run_worker_count(run); rank++) {
        struct fps_speed_model speed = fps_capacity_speed(model, rank);
        json_array_append_new(workers,
                              json_pack("{ss so so so}", "name", fps_run_worker(run, rank).name,
                                        "fixed_seconds", rounded(speed.fixed_seconds), "rate",
                                        rounded(speed.rate), "slowness", rounded(speed.slowness)));
    }
    struct fps_cost_curve curve = fps_capacity_curve(model);
    return json_pack("{so so so so}", "kind", fps_json_count(kind), "curve",
                     rounded_list(curve.terms, FPS_COST_CURVE_TERMS), "workers", workers, "samples",
                     samples_json(model, plan));
}
