#include "tests/unit/engine/table_model.h"

void model_init(struct table_model *model, bool sparse, uint64_t seed)
{
    *model = (struct table_model){{MODEL_WIDTH, .rows = sparse ? 0 : MODEL_ROWS}, .random = {seed}};
    for (size_t row = 0; row < MODEL_ROWS; row++) {
        do
            model->keys[row] = sparse ? fps_random_next(&model->random) : row;
        while (sparse && fps_sparse_shard(model->keys[row]) >= MODEL_SHARDS);
    }
}

static void push(struct table_model *model, table_fixture *fixture, size_t count, bool in_order)
{
    uint64_t kind = in_order ? 2 : fps_random_below(&model->random, 4);
    bool removes = kind == 0, assigns = kind <= 1;
    g_autofree uint64_t *keys = g_new(uint64_t, count);
    g_autofree float *values = g_new(float, count *MODEL_WIDTH);
    for (size_t i = 0; i < count; i++) {
        size_t row = in_order ? i : fps_random_below(&model->random, MODEL_ROWS);
        float value = removes ? 0 : (float)(1 + fps_random_below(&model->random, 9));
        keys[i] = model->keys[row];
        for (size_t cell = 0; cell < MODEL_WIDTH; cell++)
            values[i * MODEL_WIDTH + cell] = value;
        model->values[row] = assigns ? value : model->values[row] + value;
        model->stored[row] = !removes;
    }
    fixture_push(fixture, PUSH(++model->sequence, .assign = assigns),
                 ROWS(count, .encoding = removes ? FPS_REMOVAL : FPS_RAW), keys,
                 removes ? NULL : values, NULL);
}

void model_push(struct table_model *model, table_fixture *fixture, size_t count)
{
    push(model, fixture, count, false);
}

void model_fill(struct table_model *model, table_fixture *fixture)
{
    push(model, fixture, MODEL_ROWS, true);
}

static uint64_t count_rows(table_fixture *fixture)
{
    fps_table_snapshot snapshot = {0};
    fps_table_client_snapshot(&fixture->client,
                              (struct fps_snapshot_request){.content = FPS_SNAPSHOT_KEYS},
                              &snapshot, NULL);
    fps_table_client_release(&fixture->client, &snapshot);
    return snapshot.counts.rows;
}

void model_check(const struct table_model *model, table_fixture *fixture)
{
    struct fps_chunks asked = {0};
    uint32_t order[MODEL_ROWS], *row = order;
    uint64_t stored = 0;
    fps_chunks_add_keys(&asked, fixture->client.shardings.at, &ROWS(MODEL_ROWS), model->keys, NULL,
                        order);
    FPS_EACH (chunk, asked) {
        struct fps_rows_reply reply = {0};
        fixture_serve(fixture, fixture->client.owners[chunk->shard], FPS_TABLE_PULL,
                      &(struct fps_pull){.chunks = {chunk, 1}}, &reply, NULL);
        g_assert(reply.chunks.count == 1);
        const float *value = fps_data_of(reply.chunks.at->data);
        for (size_t i = 0; i < chunk->count; i++, row++) {
            stored += model->stored[*row] || model->spec.rows > 0;
            for (size_t cell = 0; cell < MODEL_WIDTH; cell++, value++)
                if (*value != model->values[*row])
                    ck_abort_msg("after push %" G_GUINT64_FORMAT ", row %u is %g, not %g",
                                 model->sequence, *row, *value, model->values[*row]);
        }
        fps_chunks_clear(&reply.chunks);
    }
    fps_chunks_clear(&asked);
    ck_assert_uint_eq(count_rows(fixture), stored);
}
