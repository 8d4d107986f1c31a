/* usage: seeds FOLDER
 * Writes the first inputs of each target into FOLDER/TARGET. They are made here, so that they keep
 * up with the schemas. */
#include "apps/app.h"
#include "tests/fuzz/compress.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/messages.h"
#include "tests/fuzz/samples.h"
#include "tests/fuzz/small_run.h"

static const char *folder;

static void save(const char *target, const void *data, size_t size_bytes)
{
    struct fps_digest digest = fps_digest_of(data, size_bytes);
    g_autofree char *corpus = g_build_filename(folder, target, NULL);
    g_autofree char *path = g_strdup_printf("%s/%.16s", corpus, fps_digest_text(&digest).hex);
    if (g_mkdir_with_parents(corpus, 0777) != 0 ||
        !g_file_set_contents_full(path, data, (gssize)size_bytes, G_FILE_SET_CONTENTS_NONE, 0666,
                                  NULL))
        g_error("cannot write %s", path);
}

/* save_array and add_bytes take ownership of their last argument. */
static void save_array(const char *target, GByteArray *seed)
{
    save(target, seed->data, seed->len);
    g_byte_array_unref(seed);
}

static GByteArray *add_bytes(GByteArray *seed, GBytes *bytes)
{
    g_byte_array_append(seed, g_bytes_get_data(bytes, NULL), (guint)g_bytes_get_size(bytes));
    g_bytes_unref(bytes);
    return seed;
}

static GByteArray *add_kind(GByteArray *seed, size_t kind)
{
    return g_byte_array_append(seed, &(uint8_t){(uint8_t)kind}, 1);
}

static GByteArray *add_message(GByteArray *seed, size_t kind, const void *message)
{
    return add_bytes(add_kind(seed, kind), fps_wire_to_bytes(fuzz_schema_of(kind), message));
}

/* Gives every field a value, so that its name is sent. */
static void fill(const struct fps_wire_schema *schema, char *message)
{
    for (const struct fps_wire_field *field = schema->fields; field->name != NULL; field++) {
        void *value = message + field->offset;
        struct fps_wire_list *list = value;
        if (field->type == FPS_WIRE_TEXT) {
            *(char **)value = g_strdup("é");
        } else if (field->type == FPS_WIRE_BYTES) {
            *(GBytes **)value = g_bytes_new_static("bytes...", 8);
        } else if (field->type == FPS_WIRE_PACKED) {
            *list = (struct fps_wire_list){fps_list_new(1, field->item_bytes), 1};
        } else if (field->type == FPS_WIRE_LIST) {
            *list = (struct fps_wire_list){fps_list_new(1, field->schema->size_bytes), 1};
            fill(field->schema, list->at);
        } else if (field->schema != NULL) {
            fill(field->schema, value);
        } else {
            *(uint8_t *)value = 1;
        }
    }
}

static void save_every_message(void)
{
    for (size_t kind = 0; kind < FUZZ_KINDS; kind++) {
        const struct fps_wire_schema *schema = fuzz_schema_of(kind);
        if (schema == NULL)
            continue;
        g_autofree char *message = g_malloc0(schema->size_bytes);
        fill(schema, message);
        save_array("wire", add_message(g_byte_array_new(), kind, message));
        fps_wire_clear(schema, message);
    }
}

static void save_plans(void)
{
    struct fps_plan plan = *small_run_plan();
    plan.units.count = 1;
    plan.notes = (__typeof__(plan.notes)){&(struct fps_note){(char *)"n", true}, 1};
    plan.metadata = (__typeof__(plan.metadata)){&(struct fps_metadata){(char *)"f", 1}, 1};
    plan.artifacts = (__typeof__(plan.artifacts)){&(struct fps_artifact){(char *)"a", {{1}}}, 1};
    save_array("wire", add_bytes(add_kind(g_byte_array_new(), FUZZ_PLAN), fps_plan_encode(&plan)));

    plan.tables.count = 1;
    g_autoptr(GBytes) blob = fps_plan_encode(&plan);
    struct fps_pull pull = {.run = 1, .ranges = {&(struct fps_range){0}, 1}};
    GByteArray *seed = g_byte_array_new();
    add_message(seed, FPS_SHARD_OPEN,
                &(struct fps_shard_open_request){1, .plan = blob, .servers = 1});
    save_array("wire", add_message(seed, FPS_TABLE_PULL, &pull));
}

/* Some cells of one table of the small run, and the state of a unit in two chunks. */
static struct fps_chunk_batch chunk_batch_for(uint64_t table, enum fps_encoding dense,
                                              uint64_t first)
{
    static const int64_t terms[] = {1, -2};
    static const uint32_t rows[] = {2, 2, 0, 5, 7, 1, 3, 1, 9, INT32_MAX};
    struct fps_chunk_batch batch = {0};
    *fps_list_add(batch.chunks) =
        table == FPS_COUNTS
            ? (struct fps_chunk){table,
                                 0,
                                 FPS_SPARSE,
                                 g_bytes_new_static(rows, sizeof rows),
                                 (uint64_t)SMALL_RUN_COUNT_ROWS * SMALL_RUN_COUNT_WIDTH,
                                 .slot = 0}
            : (struct fps_chunk){table, first, dense, .data = g_bytes_new_static(terms, 16)};
    for (uint64_t offset = 0; offset < 4; offset += 2)
        *fps_list_add(batch.states) =
            (struct fps_state_chunk){2, offset, 4, g_bytes_new_static("st", 2)};
    return batch;
}

/* A round from end to end, on the shard of `table` that the first of two servers holds. */
static void save_round(uint64_t table, enum fps_combine combine)
{
    uint64_t first = table == FPS_F64 ? SMALL_RUN_DOUBLES - 2 : 0;
    struct fps_push load = {.batch = chunk_batch_for(table, FPS_RAW, first)};
    struct fps_push push = {
        .attempt = 1,
        .batch = chunk_batch_for(table, combine == FPS_ASSIGN ? FPS_RAW : FPS_FIXED, first)};
    struct fps_commit commit = {.accepted = {&(struct fps_accepted){1, .pushes = 1}, 1}};
    commit.step.tables[table] = (struct fps_table_use){true, combine, table == FPS_I32 ? 0 : 8};
    g_autoptr(GBytes) mask = g_bytes_new_static("\1", 1);
    struct fps_pull pull = {.any_round = true,
                            .ranges = {&(struct fps_range){table, table % 2, mask, .slot = 0}, 1},
                            .states = {&(struct fps_state_range){2, 1}, 1}};
    GByteArray *seed = add_message(g_byte_array_new(), FPS_SHARD_LOAD, &load);
    add_message(seed, FPS_SHARD_SNAPSHOT, NULL);
    add_message(seed, FPS_TABLE_PUSH, &push);
    add_message(seed, FPS_SHARD_COMMIT, &commit);
    add_message(seed, FPS_SHARD_READ, &pull);
    add_message(seed, FPS_SHARD_RELEASE_SNAPSHOT, NULL);
    save_array("wire", add_message(seed, FPS_TABLE_PULL, &pull));
    fps_chunk_batch_clear(&load.batch);
    fps_chunk_batch_clear(&push.batch);
}

/* Whole shards would make long seeds, so only the head comes from the real writer. */
static void save_checkpoint(uint64_t first_table, uint64_t last_table)
{
    struct fps_checkpoint_head head = {.has_states = true, .meta.driver.rounds = 3};
    if (first_table < last_table) {
        head.plan.bytes[0] = 1;
        head.meta = (struct fps_checkpoint_meta){
            {3, 1, {1, 1, {1}, {{true, FPS_ADD, 8}}, .optimizer = {0}}, .rounds_left = 2},
            .started_us = 1,
            .moves = {1, 1, 1, 1}};
    }
    GByteArray *seed = g_byte_array_new();
    struct fps_shard_client none = {.plan = &(struct fps_plan){0}};
    fps_checkpoint_write(&head, &none, small_run_sink(seed), NULL);
    for (uint64_t table = first_table; table <= last_table; table++) {
        uint64_t across_shards = SMALL_RUN_DOUBLES - 3;
        struct fps_chunk_batch batch =
            chunk_batch_for(table, FPS_RAW, table == FPS_F64 ? across_shards : 0);
        add_bytes(seed, fps_wire_to_bytes(&fps_chunk_batch_schema, &batch));
        fps_chunk_batch_clear(&batch);
    }
    save_array("checkpoint", seed);
}

/* A job with all its defaults names most keys. */
static void save_resolved(const char *text)
{
    g_autoptr(fps_job) job = fps_job_parse(text, NULL);
    g_autofree char *resolved = job != NULL ? fps_job_resolved(job) : NULL;
    if (resolved != NULL)
        save("job", resolved, strlen(resolved));
}

static void save_compressed(const struct fuzz_sample *sample)
{
    static const char *const filters[] = {"gzip", "bzip2", "xz", "zstd"};
    const char *text = strchr(sample->text, '\n') + 1;
    g_autoptr(GBytes) plain = g_bytes_new_static(text, strlen(text));
    for (size_t i = 0; i < G_N_ELEMENTS(filters); i++) {
        GByteArray *seed = g_byte_array_append(g_byte_array_new(), (const uint8_t *)sample->text,
                                               (guint)(text - sample->text));
        save_array(sample->target, add_bytes(seed, fuzz_compress(plain, filters[i])));
    }
}

static void save_samples(void)
{
    for (const struct fuzz_sample *sample = fuzz_samples; sample->target != NULL; sample++) {
        save(sample->target, sample->text, strlen(sample->text));
        if (strcmp(sample->target, "job") == 0)
            save_resolved(sample->text);
        else if (strcmp(sample->target, "schema") != 0 &&
                 strcmp(sample->target, sample[-1].target) != 0)
            save_compressed(sample);
    }
}

/* Two records of eight bytes each, in every type, and then their labels. */
static void save_idx(void)
{
    static const uint8_t types[][2] = {{0x08, 8}, {0x09, 8}, {0x0b, 4},
                                       {0x0c, 2}, {0x0d, 2}, {0x0e, 1}};
    char seed[] = "p\n\0\0T\2\0\0\0\2\0\0\0W?1234567@7654321" FUZZ_DIVIDER "\0\0\10\1\0\0\0\2\0\1";
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        seed[4] = (char)types[i][0];
        seed[13] = (char)types[i][1];
        save("idx", seed, sizeof seed - 1);
    }
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: seeds FOLDER\n", stderr);
        return 2;
    }
    folder = argv[1];
    save_samples();
    save_idx();
    save_every_message();
    save_plans();
    for (uint64_t table = 0; table <= FPS_COUNTS; table++) {
        for (enum fps_combine combine = FPS_ASSIGN; combine <= FPS_REPLACE; combine++)
            save_round(table, combine);
        save_checkpoint(table, table);
    }
    save_checkpoint(0, FPS_COUNTS);
    return 0;
}
