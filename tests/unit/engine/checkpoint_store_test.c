/* Tests that the checkpoint store writes a checkpoint atomically. The linker wraps the calls that
 * touch the disk, so that faults can be injected into them. */
#include "server/table/checkpoint_store.h"
#include "tests/sim/toy.h"
#include "tests/support/support.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CRASHED = 42
};

static struct {
    int countdown; /* the call at which it reaches 0 fails */
    bool crashes;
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
WRAP(int, rename, "r", -1, (const char *from, const char *to), (from, to))
/* NOLINTEND(*-reserved-identifier) */

static app_runner *new_job(void)
{
    return toy_job("stateless-toy", "\"units\": 2, \"params\": {\"width\": 20000}");
}

static bool checkpoint(app_runner *job, const char *folder, GError **error)
{
    struct fps_checkpoint_head head = {.meta.driver = job->driver};
    uint64_t size_bytes = 0;
    return fps_shard_client_broadcast(&job->shard_client, FPS_SHARD_SNAPSHOT, job->driver.rounds,
                                      error) &&
           fps_checkpoint_store_write(folder, &head, &job->shard_client, &size_bytes, error);
}

/* Restores the newest checkpoint into `job`, and returns its round. */
static uint64_t restore(app_runner *job, const char *folder)
{
    struct fps_checkpoint_store_find found = {0};
    g_autoptr(GError) error = NULL;
    assert_ok(fps_checkpoint_store_find(folder, &(struct fps_digest){0}, &found, &error), error);
    g_autoptr(GBytes) bytes = found.checkpoint;
    ck_assert(bytes != NULL && found.damaged_round == 0);
    job->shard_client.run++;
    job->shard_client.loads[0] = 0;
    fps_driver_clear(&job->driver);
    job->driver = found.head.meta.driver;
    assert_ok(fps_checkpoint_restore(bytes, &job->shard_client, &error), error);
    return job->driver.rounds;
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
static bool write_with_fault(app_runner *job, const char *folder, int nth, bool crash)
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
    bool written = checkpoint(job, folder, &error);
    bool met = disk.countdown <= 0;
    disk.countdown = 0;
    if (crash)
        _exit(0);
    ck_assert(written != met);
    if (met)
        assert_error(error, FPS_FAILED, "No space left on device");
    return written;
}

START_TEST(a_fault_at_any_call_leaves_the_old_checkpoint_or_the_new)
{
    g_autoptr(app_runner) job = new_job();
    g_autoptr(app_runner) restored = new_job();
    g_autoptr(GPtrArray) weights = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    for (int round = 1; round <= 3; round++) {
        ck_assert(app_runner_round(job, NULL));
        g_ptr_array_add(weights, app_runner_table(job, TOY_WEIGHTS));
        for (int n = 1; round < 3 && n <= 20; n++)
            ck_assert(checkpoint(job, test_path(test_format("checkpoints/%d", n)), NULL));
    }
    unsigned restores_by_round[4] = {0};
    for (int n = 1, done = 0; !done; n++) {
        const char *folder = test_path(test_format("checkpoints/%d", n));
        done = write_with_fault(job, folder, n, _i == 1);
        uint64_t round = restore(restored, folder);
        ck_assert(round == 3 || (round == 2 && !done));
        g_autoptr(GBytes) found = app_runner_table(restored, TOY_WEIGHTS);
        ck_assert(g_bytes_equal(found, weights->pdata[round - 1]));
        ck_assert_uint_eq(count_files(folder), round == 3 && !done ? 3 : 2);
        restores_by_round[round]++;
    }
    ck_assert(restores_by_round[2] > 10 && restores_by_round[3] == 2);
}
END_TEST

START_TEST(data_are_synced_before_the_rename_and_the_folder_after_it)
{
    g_autoptr(app_runner) job = new_job();
    ck_assert(app_runner_round(job, NULL));
    const char *folder = test_path("checkpoints/job");
    *disk.trace = '\0';
    bool written = checkpoint(job, folder, NULL);
    g_autofree char *trace = g_strdup(disk.trace); /* assertions write too */
    ck_assert_msg(written && g_regex_match_simple("^ddw+fsrd$", trace, 0, 0), "%s", trace);
}
END_TEST

START_TEST(a_newer_format_is_refused_and_kept)
{
    static const char newer[] = "\x81\xa7version\x63";
    struct fps_digest digest = fps_digest_of(newer, sizeof newer - 1);
    struct fps_digest_text text = fps_digest_text(&digest);
    test_write(test_format("checkpoints/000000000007-%s", text.hex), newer);
    g_autoptr(GError) error = NULL;
    ck_assert(!fps_checkpoint_store_find(test_path("checkpoints"), &digest,
                                         &(struct fps_checkpoint_store_find){0}, &error));
    assert_error(error, FPS_UNSUPPORTED, "has format 99");
    ck_assert_uint_eq(count_files(test_path("checkpoints")), 1);
}
END_TEST

/* In format 1 it has one fixed size or is absent, so an empty one would be malformed. */
START_TEST(an_app_without_solver_state_writes_none)
{
    app_runner *job = new_job();
    ck_assert(app_runner_round(job, NULL));
    job->driver = fps_driver_copy(&job->driver); /* as a server does for a checkpoint */
    ck_assert(checkpoint(job, test_path("checkpoints"), NULL));
    struct fps_checkpoint_store_find found = {0};
    ck_assert(
        fps_checkpoint_store_find(test_path("checkpoints"), &(struct fps_digest){0}, &found, NULL));
    g_autoptr(GBytes) file = found.checkpoint;
    size_t size_bytes = 0;
    const void *data = g_bytes_get_data(file, &size_bytes);
    ck_assert_ptr_nonnull(memmem(data, size_bytes, "rounds", strlen("rounds")));
    ck_assert_ptr_null(memmem(data, size_bytes, "notebook", strlen("notebook")));
    app_runner_free(job);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("checkpoint store");
    TCase *tcase = test_case(suite, "checkpoints");
    tcase_add_loop_test(tcase, a_fault_at_any_call_leaves_the_old_checkpoint_or_the_new, 0, 2);
    tcase_add_test(tcase, data_are_synced_before_the_rename_and_the_folder_after_it);
    tcase_add_test(tcase, a_newer_format_is_refused_and_kept);
    tcase_add_test(tcase, an_app_without_solver_state_writes_none);
    return suite;
}
