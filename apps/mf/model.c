#include "apps/mf/model.h"

const char *fps_mf_side_name(size_t side)
{
    return side == FPS_USERS ? "users" : "items";
}

void fps_mf_scale_set(struct fps_plan *plan, struct fps_mf_scale scale)
{
    fps_plan_set_metadata(plan, "mean_rating", scale.mean);
    fps_plan_set_metadata(plan, "lowest_rating", scale.lowest);
    fps_plan_set_metadata(plan, "highest_rating", scale.highest);
}

struct fps_mf_scale fps_mf_scale_get(const fps_job *job, const struct fps_plan *plan)
{
    if (((const struct fps_mf_params *)job->params)->implicit)
        return FPS_MF_UNBOUNDED;
    return (struct fps_mf_scale){fps_plan_metadata(plan, "mean_rating"),
                                 fps_plan_metadata(plan, "lowest_rating"),
                                 fps_plan_metadata(plan, "highest_rating")};
}

struct fps_table fps_mf_side_shape(const struct fps_mf_params *params, uint64_t ids)
{
    return (struct fps_table){
        .type = FPS_F32, .rows = ids + 1, .width = params->rank + 1, .in_model = true};
}

struct fps_table fps_mf_gram_shape(const struct fps_mf_params *params)
{
    return (struct fps_table){.type = FPS_F64, .rows = params->rank + 2, .width = params->rank + 2};
}

fps_ids *fps_mf_load_ids(fps_plan_builder *builder, size_t side, GError **error)
{
    GBytes *blob = fps_plan_builder_artifact(builder, fps_mf_side_name(side), error);
    return blob != NULL ? fps_ids_unpack(blob, error) : NULL;
}

uint32_t *fps_mf_match_ids(const fps_ids *ids, fps_ids *known)
{
    uint32_t *numbers = g_new(uint32_t, fps_ids_count(ids));
    for (uint32_t id = 0; id < fps_ids_count(ids); id++) {
        uint32_t number = fps_ids_match(known, fps_ids_field(ids, id));
        numbers[id] = number != FPS_NO_ID ? number : fps_ids_count(known);
    }
    return numbers;
}

uint32_t fps_mf_find_unmatched(const fps_ids *ids, const uint32_t *numbers, const fps_ids *known,
                               struct fps_excerpt *example)
{
    uint32_t count = 0;
    for (uint32_t id = 0; id < fps_ids_count(ids); id++)
        if (numbers[id] == fps_ids_count(known) && count++ == 0)
            *example = fps_field_excerpt(fps_ids_field(ids, id));
    return count;
}

void fps_mf_gram_add(double *gram, const float *rows, size_t count, size_t rank)
{
    size_t size = rank + 2;
    double extended[FPS_MF_MAX_RANK + 2] = {1};
    for (const float *row = rows; count-- > 0; row += rank + 1) {
        for (size_t k = 1; k <= rank; k++)
            extended[k] = row[k];
        extended[rank + 1] = -row[0];
        for (size_t j = 0; j < size; j++)
            for (size_t i = j; i < size; i++)
                gram[j * size + i] += extended[i] * extended[j];
    }
}

double fps_mf_largest_rating(const struct fps_plan *plan)
{
    return MAX(-fps_plan_metadata(plan, "lowest_rating"),
               fps_plan_metadata(plan, "highest_rating"));
}
