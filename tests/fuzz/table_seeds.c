#include "tests/fuzz/table_seeds.h"

#include "common/model/gradient_codec.h"
#include "tests/fuzz/messages.h"

GByteArray *fuzz_add_bytes(GByteArray *seed, GBytes *bytes)
{
    g_byte_array_append(seed, g_bytes_get_data(bytes, NULL), (guint)g_bytes_get_size(bytes));
    g_bytes_unref(bytes);
    return seed;
}

GByteArray *fuzz_add_kind(GByteArray *seed, size_t kind)
{
    return g_byte_array_append(seed, &(uint8_t){(uint8_t)kind}, 1);
}

GByteArray *fuzz_add_message(GByteArray *seed, size_t kind, const void *message)
{
    return fuzz_add_bytes(fuzz_add_kind(seed, kind),
                          fps_wire_to_bytes(fuzz_schema_of(kind), message));
}

/* A seed, and the run that its requests have been tried on. */
struct script {
    GByteArray *seed;
    small_run *run;
    uint64_t id;
};

static struct script begin(enum small_run_kind kind)
{
    return (struct script){g_byte_array_new(), small_run_new(kind, 1), kind};
}

static void call(struct script *script, enum fps_method method, const void *request)
{
    union fps_table_reply reply;
    memset(&reply, 0, sizeof reply);
    g_autoptr(GError) error = NULL;
    if (!fps_shard_registry_serve(script->run->servers[0], FPS_ROLE_ADMIN, method, request, &reply,
                                  &error))
        g_error("%s of run %d: %s", fps_methods[method].name, (int)script->id, error->message);
    if (fps_methods[method].reply != NULL)
        fps_wire_clear(fps_methods[method].reply, &reply);
    fuzz_add_message(script->seed, method, request);
}

static void push(struct script *script, struct fps_push_head head, uint64_t table,
                 enum fps_encoding encoding)
{
    struct fps_push request = {script->id, .chunks = small_run_rows(script->run, table, encoding),
                               head, .pull = head.mode == FPS_APPLY_NOW};
    call(script, FPS_TABLE_PUSH, &request);
    fps_chunks_clear(&request.chunks);
}

/* Rows, and a staged push, as a move brings them. */
static void load(struct script *script, uint64_t table, struct fps_push_head head,
                 enum fps_encoding encoding)
{
    struct fps_chunks staged = small_run_rows(script->run, table, encoding);
    struct fps_slice slice = {head, .chunk = staged.at[0]};
    struct fps_image image = {
        script->id, .chunks = small_run_rows(script->run, table, FPS_RAW), {&slice, 1}};
    call(script, FPS_TABLE_LOAD, &image);
    fps_chunks_clear(&image.chunks);
    fps_chunks_clear(&staged);
}

static void take_snapshot(struct script *script, uint64_t id, uint64_t since)
{
    size_t count = script->run->client.shardings.shards;
    g_autoptr(GBytes) all = g_bytes_new_take(memset(g_malloc(count), 1, count), count);
    call(script, FPS_TABLE_SNAPSHOT,
         &(struct fps_snapshot_request){script->id, id, all, since, FPS_SNAPSHOT_STAGED});
}

/* Reads what has changed in every way, pauses a shard, and saves the seed. */
static void finish(struct script *script, uint64_t table, fuzz_save_fn *save)
{
    const struct fps_sharding *sharding = &script->run->client.shardings.at[table];
    g_autoptr(GBytes) mask = g_bytes_new_static("\1", sharding->block_shift >= 0);
    struct fps_chunks asked = small_run_rows(script->run, table, FPS_RAW);
    *fps_list_add(asked) = (struct fps_chunk){table, .mask = g_bytes_ref(mask)};
    *fps_list_add(asked) = (struct fps_chunk){table, .since = 1};
    FPS_EACH (chunk, asked)
        chunk->first = 0;
    call(script, FPS_TABLE_PULL, &(struct fps_pull){script->id, .any_round = true, asked});
    fps_chunks_clear(&asked);
    take_snapshot(script, 2, 1);
    size_t count = script->run->client.shardings.shards;
    uint8_t *roles = memset(g_malloc(count), FPS_SHARD_SERVED, count);
    g_autoptr(GBytes) bytes = g_bytes_new_take(roles, count);
    roles[0] = FPS_SHARD_PAUSED;
    call(script, FPS_TABLE_OPEN, &(struct fps_open){script->id, 9, .roles = bytes});
    for (uint64_t id = 1; id <= 2; id++)
        call(script, FPS_TABLE_READ, &(struct fps_read){script->id, .snapshot = id});
    call(script, FPS_TABLE_READ, &(struct fps_read){script->id, 1, .shard = FPS_END_OF_SNAPSHOT});
    save("wire", script->seed);
    small_run_free(script->run);
}

/* A round from end to end. */
static void save_round(enum small_run_kind kind, uint64_t table, struct fps_commit commit,
                       fuzz_save_fn *save)
{
    struct script script = begin(kind);
    struct fps_accepted accepted[] = {{1, .size = 1}, {2, .size = 1}};
    enum fps_encoding encoding =
        commit.step.tables[table].combine == FPS_ASSIGN ? FPS_RAW : FPS_FIXED;
    load(&script, table, (struct fps_push_head){2, .mode = FPS_AWAIT_ROUND}, encoding);
    take_snapshot(&script, 1, 0);
    push(&script, (struct fps_push_head){1, .mode = FPS_AWAIT_ROUND}, table, encoding);
    if (!commit.robust)
        call(&script, FPS_TABLE_COMMIT,
             &(struct fps_commit){kind, .accepted = {accepted, 1}, .folds = true});
    commit.run = kind;
    commit.accepted = (__typeof__(commit.accepted)){accepted, 2};
    call(&script, FPS_TABLE_COMMIT, &commit);
    finish(&script, table, save);
}

static void save_rounds(fuzz_save_fn *save)
{
    for (uint64_t table = 0; table <= FPS_COUNTS; table++) {
        for (uint64_t combine = table == FPS_COUNTS ? FPS_ADD : FPS_ASSIGN; combine <= FPS_REPLACE;
             combine++) {
            struct fps_commit commit = {0};
            commit.step.tables[table] =
                (struct fps_table_use){true, combine, table == FPS_I32 ? 0 : 8};
            save_round(SMALL_JOB, table, commit, save);
        }
    }
    for (uint64_t rule = 0; rule <= FPS_OPTIMIZER_MOVE; rule++) {
        struct fps_commit commit = {
            .step = {.tables = {{true, FPS_APPLY_GRADIENT, 8}},
                     .optimizer = {rule, 2, 1, 1, 0.5, 0.5, 3, .pairs = 2}}};
        for (enum small_run_kind kind = 0; kind < SMALL_DENSE_TABLE; kind++) {
            commit.robust = kind == SMALL_JOB && rule == FPS_OPTIMIZER_SGD;
            commit.step.optimizer.catches_up =
                kind >= SMALL_LAZY_JOB && rule == FPS_OPTIMIZER_MOMENTUM;
            if ((kind == SMALL_LBFGS_JOB) == (rule > FPS_OPTIMIZER_MEASURE))
                save_round(kind, 0, commit, save);
        }
    }
}

/* Pushes of every mode, and a removal. */
static void save_pushes(enum small_run_kind kind, enum fps_encoding encoding, fuzz_save_fn *save)
{
    struct script script = begin(kind);
    bool in_steps = kind == SMALL_BARRIER_TABLE;
    struct fps_push_head head = {1, 1, .mode = in_steps ? FPS_AWAIT_ROUND : FPS_AWAIT_SENDER};
    load(&script, 0, head, FPS_RAW);
    take_snapshot(&script, 1, 0);
    call(&script, FPS_TABLE_APPLY, &(struct fps_apply){kind, 1, 1, .sequence = 1});
    head.sequence++;
    push(&script, head, 0, encoding);
    call(&script, FPS_TABLE_APPLY,
         &(struct fps_apply){kind, 1, 1, 2, .withdraw = encoding == FPS_FIXED});
    struct fps_accepted accepted[] = {{1, .sequence = 1}, {1, .sequence = 2}};
    call(&script, FPS_TABLE_COMMIT, &(struct fps_commit){kind, .accepted = {accepted, 2}});
    push(&script, (struct fps_push_head){1, 3, .assign = true}, 0, FPS_REMOVAL);
    push(&script, (struct fps_push_head){1, 4, .assign = in_steps}, 0, encoding);
    load(&script, 0, (struct fps_push_head){1, 5, FPS_AWAIT_SENDER, .assign = true}, FPS_REMOVAL);
    call(&script, FPS_TABLE_APPLY, &(struct fps_apply){kind, 1, 1, .sequence = 5});
    finish(&script, 0, save);
}

/* A key so many times that the limit makes the server count the new ones. */
static void save_repeated_key(fuzz_save_fn *save)
{
    static const uint64_t zeros[40];
    struct script script = begin(SMALL_SPARSE_TABLE);
    g_autoptr(GBytes) bytes = g_bytes_new_static(zeros, sizeof zeros);
    struct fps_chunk chunk = {.count = G_N_ELEMENTS(zeros), bytes, bytes};
    take_snapshot(&script, 1, 0);
    for (uint64_t sequence = 1; sequence <= 2; sequence++)
        call(&script, FPS_TABLE_PUSH,
             &(struct fps_push){
                 script.id, .chunks = {&chunk, 1}, {1, sequence, .mode = sequence % 2}});
    finish(&script, 0, save);
}

/* A job's gradient, and a client's, in each compressed encoding. */
static void save_compressed(enum small_run_kind kind, fuzz_save_fn *save)
{
    struct fps_terms terms = {(const int64_t[]){0, 300, -7, 0, 0, 1 << 20}, 6};
    struct fps_packed packed[] = {fps_pack_lossless(terms), fps_pack_sparse(terms, 0),
                                  fps_pack_float16(terms),
                                  fps_pack_quantized(terms, 3, &(struct fps_random){1})};
    for (size_t i = 0; i < G_N_ELEMENTS(packed); i++) {
        struct script script = begin(kind);
        struct fps_chunk chunk = {.first = 1, 3, .data = packed[i].data, packed[i].encoding, -3};
        struct fps_push_head head = kind == SMALL_JOB
                                        ? (struct fps_push_head){1, .mode = FPS_AWAIT_ROUND}
                                        : (struct fps_push_head){1, .sequence = 1};
        take_snapshot(&script, 1, 0);
        call(&script, FPS_TABLE_PUSH, &(struct fps_push){kind, .chunks = {&chunk, 1}, head});
        call(&script, FPS_TABLE_COMMIT,
             &(struct fps_commit){kind, .step.tables = {{.combine = FPS_ADD}},
                                  .accepted = {&(struct fps_accepted){.sender = 1}, 1}});
        finish(&script, 0, save);
        g_bytes_unref(packed[i].data);
    }
}

/* A run that the input defines itself. */
static void save_opening(enum small_run_kind kind, fuzz_save_fn *save)
{
    struct script script = begin(kind);
    g_autoptr(GBytes) roles = g_bytes_new_static((uint8_t[]){FPS_SHARD_SERVED}, 1);
    struct fps_open open = script.run->client.definition;
    open.is_update = false;
    script.id = open.run = SMALL_RUN_KINDS;
    open.roles = roles;
    call(&script, FPS_TABLE_OPEN, &open);
    take_snapshot(&script, 1, 0);
    if (kind == SMALL_DENSE_TABLE)
        push(&script, (struct fps_push_head){1, .sequence = 1}, 0, FPS_RAW);
    finish(&script, 0, save);
}

void fuzz_make_table_seeds(fuzz_save_fn *save)
{
    save_rounds(save);
    save_repeated_key(save);
    save_compressed(SMALL_JOB, save);
    save_compressed(SMALL_DENSE_TABLE, save);
    save_opening(SMALL_LAZY_JOB, save);
    save_opening(SMALL_DENSE_TABLE, save);
    for (enum small_run_kind kind = SMALL_DENSE_TABLE; kind < SMALL_RUN_KINDS; kind++) {
        save_pushes(kind, FPS_RAW, save);
        save_pushes(kind, FPS_FIXED, save);
    }
}
