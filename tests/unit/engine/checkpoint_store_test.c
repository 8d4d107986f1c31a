/* Tests that the checkpoint store writes a checkpoint atomically, and keeps its chains of bases and
 * deltas. The linker wraps the calls that touch the disk, so that faults can be injected into them.
 */
#include "server/table/control/checkpoint_damage.h"
#include "tests/unit/engine/table_model.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CRASHED = 42
};

static struct {
    int countdown; /* the call at which it reaches 0 fails */
    bool crashes;
    bool garbles;     /* a file loses its end as it is renamed, without an error */
    char trace[4096]; /* a letter for each call */
} disk;

static bool fails(const char *letter)
{
    g_strlcat(disk.trace, letter, sizeof disk.trace);
    if (--disk.countdown != 0)
        return false;
    if (disk.crashes)
        _exit(CRASHED);
    errno = ENOSPC;
    return true;
}

static const char *garble(const char *path)
{
    if (disk.garbles && truncate(path, 20) != 0)
        abort();
    return path;
}

/* NOLINTBEGIN(*-reserved-identifier): the linker chooses these names */
#define WRAP(type, name, letter, failure, parameters, arguments)                                   \
    type __real_##name parameters;                                                                 \
    type __wrap_##name parameters;                                                                 \
    type __wrap_##name parameters                                                                  \
    {                                                                                              \
        return fails(letter) ? (failure) : __real_##name arguments;                                \
    }

WRAP(size_t, fwrite, "w", 0, (const void *data, size_t size, size_t count, FILE *file),
     (data, size, count, file))
WRAP(int, fflush, "f", EOF, (FILE * file), (file))
WRAP(int, fdatasync, "s", -1, (int fd), (fd))
WRAP(int, fsync, "d", -1, (int fd), (fd))
WRAP(int, rename, "r", -1, (const char *from, const char *to), (garble(from), to))
/* NOLINTEND(*-reserved-identifier) */

static struct table_model model;

static bool checkpoint(table_fixture *table, const char *folder, struct fps_checkpoint_chain *chain,
                       GError **error)
{
    fps_checkpoint_head head = {.table = {1, .spec = model.spec}};
    fps_table_snapshot snapshot = fixture_snapshot(table, fps_checkpoint_chain_since(chain, true));
    bool ok = fps_checkpoint_store_write(folder, chain, &head, &table->client, &snapshot,
                                         &(uint64_t){0}, error);
    fps_table_client_release(&table->client, &snapshot);
    return ok;
}

/* Its shards are not open yet. */
static table_fixture *new_empty_table(void)
{
    table_fixture *table = fixture_of_client(model.spec, SERVERS(3));
    for (size_t server = 0; server < FIXTURE_SERVERS; server++)
        fps_shard_registry_close(table->servers[server], 0);
    table->client.definition.is_update = false;
    return table;
}

/* Restores the newest checkpoint that is intact. The caller clears `found`. */
static table_fixture *restore(const char *folder, fps_found_checkpoint *found)
{
    g_autoptr(GError) error = NULL;
    assert_ok(fps_checkpoint_store_find(folder, true, found, &error), error);
    table_fixture *table = new_empty_table();
    assert_ok(fps_checkpoint_store_restore(found, &table->client, &error), error);
    return table;
}

static table_fixture *new_table(bool sparse)
{
    model_init(&model, sparse, 1);
    table_fixture *table = fixture_of_client(model.spec, SERVERS(2));
    model_fill(&model, table);
    return table;
}

static size_t count_files(const char *folder)
{
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    size_t count = 0;
    while (g_dir_read_name(dir) != NULL)
        count++;
    return count;
}

/* Whether the checkpoint was written without meeting the fault. */
static bool write_with_fault(table_fixture *table, const char *folder,
                             struct fps_checkpoint_chain chain, int nth, bool crash)
{
    pid_t child = crash ? fork() : 0;
    int status = 0;
    if (child > 0) {
        ck_assert_int_eq(waitpid(child, &status, 0), child);
        return WEXITSTATUS(status) != CRASHED;
    }
    g_autoptr(GError) error = NULL;
    disk.countdown = nth;
    disk.crashes = crash;
    bool written = checkpoint(table, folder, &chain, &error);
    bool met = disk.countdown <= 0;
    disk.countdown = 0;
    if (crash)
        _exit(0);
    ck_assert(written != met);
    if (met)
        assert_error(error, FPS_FAILED, "No space left on device");
    return written;
}

/* The third checkpoint is a delta, or a base. */
START_TEST(a_fault_at_any_call_leaves_the_old_checkpoint_or_the_new)
{
    static struct table_model before;
    unsigned old_ones = 0, new_ones = 0;
    for (int n = 1, done = 0; !done; n++) {
        g_autoptr(table_fixture) table = new_table(false);
        const char *folder = test_path(test_format("checkpoints/%d", n));
        struct fps_checkpoint_chain chain = {0};
        for (int round = 1; round <= 2; round++) {
            ck_assert(checkpoint(table, folder, &chain, NULL));
            before = model;
            if (_i & 2)
                model_fill(&model, table);
            model_push(&model, table, 50);
        }
        done = write_with_fault(table, folder, chain, n, _i & 1);
        g_auto(fps_found_checkpoint) found = {0};
        g_autoptr(table_fixture) restored = restore(folder, &found);
        bool is_new = found.head.round == 3;
        ck_assert(found.damaged_round == 0 && (is_new || (found.head.round == 2 && !done)));
        model_check(is_new ? &model : &before, restored);
        ck_assert_uint_eq(count_files(folder), is_new && !(done && (_i & 2)) ? 3 : 2);
        ++*(is_new ? &new_ones : &old_ones);
    }
    ck_assert(old_ones >= 5 && new_ones == 2);
}
END_TEST

START_TEST(data_are_synced_before_the_rename_and_the_folder_after_it)
{
    g_autoptr(table_fixture) table = new_table(false);
    const char *folder = test_path("checkpoints/job");
    *disk.trace = '\0';
    bool written = checkpoint(table, folder, &(struct fps_checkpoint_chain){0}, NULL);
    g_autofree char *trace = g_strdup(disk.trace); /* assertions write too */
    ck_assert_msg(written && g_regex_match_simple("^ddw+fsrd$", trace, 0, 0), "%s", trace);
}
END_TEST

/* Every seventh checkpoint is followed by a restart, from which the chain goes on. */
START_TEST(a_chain_restores_the_table_and_is_compacted)
{
    g_autoptr(table_fixture) table = new_table(_i);
    const char *folder = test_path("table");
    struct fps_checkpoint_chain chain = {0};
    size_t bases = 0;
    for (int n = 1; n <= 40; n++) {
        model_push(&model, table, n % 11 == 0 ? 400 : 30);
        ck_assert(checkpoint(table, folder, &chain, NULL));
        bases += chain.deltas == 0;
        ck_assert(chain.deltas != 1 || count_files(folder) == 2);
        if (n % 7 != 0)
            continue;
        g_auto(fps_found_checkpoint) found = {0};
        fixture_free(table);
        table = restore(folder, &found);
        model_check(&model, table);
        ck_assert_mem_eq(&found.chain, &chain, sizeof chain);
    }
    ck_assert_uint_eq(bases, 3);
}
END_TEST

/* Rounds of checkpoints. The first and the fourth are bases. */
static const struct {
    uint64_t written, damaged, restored;
} damages[] = {{3, 3, 2}, {3, 2, 1}, {3, 1, 0}, {4, 4, 3}, {4, 2, 4}, {5, 5, 4}};

START_TEST(a_damaged_file_falls_back_to_the_checkpoint_before_it)
{
    static struct table_model saved;
    g_autoptr(table_fixture) table = new_table(true);
    const char *folder = test_path("table"), *path = NULL;
    struct fps_checkpoint_chain chain = {0};
    model_init(&saved, true, 1);
    for (uint64_t round = 1; round <= damages[_i].written; round++) {
        if (round == 4)
            model_fill(&model, table);
        model_push(&model, table, 30);
        ck_assert(checkpoint(table, folder, &chain, NULL));
        ck_assert_uint_eq(chain.deltas, (round - 1) % 3);
        if (round == damages[_i].restored)
            saved = model;
        if (round == damages[_i].damaged)
            path = test_format("%s/%012d-%s", folder, (int)round, fps_digest_text(&chain.last).hex);
    }
    ck_assert(path != NULL && truncate(path, 100) == 0);
    bool is_lost = damages[_i].restored < damages[_i].written;
    g_autoptr(GError) error = NULL;
    g_auto(fps_found_checkpoint) found = {0};
    size_t files = count_files(folder);
    ck_assert(fps_checkpoint_store_find(folder, false, &found, &error));
    ck_assert((found.damaged_round != 0) == is_lost && g_file_test(path, G_FILE_TEST_EXISTS));
    fps_found_checkpoint_clear(&found);
    g_autoptr(table_fixture) restored = restore(folder, &found);
    ck_assert_uint_eq(found.head.round, damages[_i].restored);
    ck_assert_uint_eq(found.damaged_round, is_lost ? damages[_i].written : 0);
    model_check(&saved, restored);
    ck_assert_uint_eq(count_files(folder), files);
    ck_assert(g_file_test(test_format("%s.damaged", path), G_FILE_TEST_EXISTS) == is_lost);
}
END_TEST

static table_fixture *salvage(const char *folder, GString *losses)
{
    g_autoptr(GError) error = NULL;
    table_fixture *table = new_empty_table();
    assert_ok(fps_checkpoint_store_salvage(folder, &table->client, losses, &error), error);
    return table;
}

/* Flips one bit after another, all over a base that a delta builds on. */
START_TEST(a_flipped_bit_costs_at_most_one_shard_which_is_named)
{
    g_autoptr(table_fixture) table = new_table(true);
    const char *folder = test_path("table");
    struct fps_checkpoint_chain chain = {0};
    ck_assert(checkpoint(table, folder, &chain, NULL));
    const char *name = test_format("table/%012d-%s", 1, fps_digest_text(&chain.last).hex);
    model_push(&model, table, 30);
    ck_assert(checkpoint(table, folder, &chain, NULL));
    g_autofree char *data = NULL;
    size_t size_bytes = 0, harmless = 0, named = 0;
    ck_assert(g_file_get_contents(test_path(name), &data, &size_bytes, NULL));
    for (size_t at = 0; at < size_bytes; at += at < 64 ? 3 : size_bytes / 40) {
        data[at] ^= 4;
        test_write_bytes(name, data, size_bytes);
        data[at] ^= 4;
        g_autoptr(GString) losses = g_string_new(NULL);
        g_autoptr(table_fixture) salvaged = salvage(folder, losses);
        fps_table_snapshot snapshot = fixture_snapshot(salvaged, 0);
        uint64_t rows = snapshot.counts.rows;
        fps_table_client_release(&salvaged->client, &snapshot);
        if (losses->len == 0) {
            model_check(&model, salvaged);
            harmless++;
        } else {
            assert_contains(losses->str, name);
            named += strstr(losses->str, "(1 of 256 shards)") != NULL;
            ck_assert_uint_gt(rows, MODEL_ROWS - MODEL_ROWS / MODEL_SHARDS - 100);
        }
    }
    ck_assert(harmless >= 20 && named >= 35);
}
END_TEST

START_TEST(a_missing_file_is_named_and_the_rest_is_loaded)
{
    g_autoptr(table_fixture) table = new_table(false);
    const char *folder = test_path("table"), *missing = NULL;
    struct fps_checkpoint_chain chain = {0};
    for (int round = 1; round <= 3; round++) {
        ck_assert(checkpoint(table, folder, &chain, NULL));
        if (round == 2)
            missing = test_format("%s/%012d-%s", folder, 2, fps_digest_text(&chain.last).hex);
        if (round == 2)
            model_push(&model, table, 30);
    }
    ck_assert_ptr_null(fps_checkpoint_store_find_gap(folder));
    ck_assert(missing != NULL && unlink(missing) == 0);
    g_autofree char *gap = fps_checkpoint_store_find_gap(folder);
    g_autoptr(GString) losses = g_string_new(NULL);
    g_autoptr(table_fixture) salvaged = salvage(folder, losses);
    ck_assert_str_eq(losses->str, test_format("the missing file before %s", gap));
    model_check(&model, salvaged);
}
END_TEST

START_TEST(older_checkpoints_stay_until_a_new_one_has_been_read_back)
{
    g_autoptr(table_fixture) table = new_table(false);
    const char *folder = test_path("table");
    struct fps_checkpoint_chain chain = {0};
    for (int round = 1; round <= 5; round++) {
        disk.garbles = round > 2;
        model_fill(&model, table);
        ck_assert(checkpoint(table, folder, &chain, NULL));
    }
    g_auto(fps_found_checkpoint) found = {0};
    ck_assert(fps_checkpoint_store_find(folder, true, &found, NULL));
    ck_assert(found.head.round == 2 && found.damaged_round == 5);
}
END_TEST

START_TEST(a_newer_format_is_refused_and_kept)
{
    static const char newer[] = "\x81\xa7version\x63";
    struct fps_digest digest = fps_digest_of(newer, sizeof newer - 1);
    struct fps_digest_text text = fps_digest_text(&digest);
    test_write(test_format("checkpoints/000000000007-%s", text.hex), newer);
    g_autoptr(GError) error = NULL;
    g_auto(fps_found_checkpoint) found = {0};
    ck_assert(!fps_checkpoint_store_find(test_path("checkpoints"), true, &found, &error));
    assert_error(error, FPS_UNSUPPORTED, "has format 99");
    ck_assert_uint_eq(count_files(test_path("checkpoints")), 1);
}
END_TEST

/* It has one fixed size or is absent, so an empty one would be malformed. */
START_TEST(an_app_without_solver_state_writes_none)
{
    g_autoptr(table_fixture) job =
        fixture_of_job((struct fps_table){.rows = 1, .width = 1}, ONE_SERVER);
    g_auto(fps_checkpoint_head) head = {0};
    head.job.meta.driver =
        fps_driver_copy(&(struct fps_driver){.rounds = 1}); /* as a server does */
    struct fps_checkpoint_chain chain = {0};
    fps_table_snapshot snapshot = fixture_snapshot(job, 0);
    ck_assert(fps_checkpoint_store_write(test_path("job"), &chain, &head, &job->client, &snapshot,
                                         &(uint64_t){0}, NULL));
    fps_table_client_release(&job->client, &snapshot);
    g_auto(fps_found_checkpoint) found = {0};
    ck_assert(fps_checkpoint_store_find(test_path("job"), true, &found, NULL));
    g_autofree char *data = NULL;
    size_t size_bytes = 0;
    ck_assert(g_file_get_contents(found.paths->pdata[0], &data, &size_bytes, NULL));
    ck_assert_ptr_nonnull(memmem(data, size_bytes, "rounds", strlen("rounds")));
    ck_assert_ptr_null(memmem(data, size_bytes, "notebook", strlen("notebook")));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("checkpoint store");
    TCase *tcase = test_case(suite, "checkpoints");
    tcase_add_loop_test(tcase, a_fault_at_any_call_leaves_the_old_checkpoint_or_the_new, 0, 4);
    tcase_add_loop_test(tcase, a_chain_restores_the_table_and_is_compacted, 0, 2);
    tcase_add_loop_test(tcase, a_damaged_file_falls_back_to_the_checkpoint_before_it, 0,
                        G_N_ELEMENTS(damages));
    tcase_add_test(tcase, a_flipped_bit_costs_at_most_one_shard_which_is_named);
    tcase_add_test(tcase, a_missing_file_is_named_and_the_rest_is_loaded);
    tcase_add_test(tcase, older_checkpoints_stay_until_a_new_one_has_been_read_back);
    tcase_add_test(tcase, data_are_synced_before_the_rename_and_the_folder_after_it);
    tcase_add_test(tcase, a_newer_format_is_refused_and_kept);
    tcase_add_test(tcase, an_app_without_solver_state_writes_none);
    return suite;
}
