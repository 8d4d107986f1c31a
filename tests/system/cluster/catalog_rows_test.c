/* The catalog, used directly: whichever byte of it is flipped, the damage is harmless or named. */
#include "tests/support/system/jobs.h"

#include "server/catalog/catalog.h"

#include <sys/stat.h>
#include <unistd.h>

#define CATALOG "state/catalog.db"

enum {
    JOBS = 4,
    SHARES = 4,  /* of the flips, so that no test is long */
    STRIDE = 11, /* between flips, in bytes that are not zero */
};

/* The last two have one name, which stands for the newer. */
static const char *const ids[JOBS] = {"aaaaaaaa", "bbbbbbbb", "cccccccc", "dddddddd"};
static const char *const names[JOBS] = {"first", "second", "twin", "twin"};

static fps_catalog *open_catalog(void)
{
    g_autoptr(GError) error = NULL;
    g_mkdir_with_parents("state", 0700);
    fps_catalog *catalog = fps_catalog_open("state", &error);
    assert_ok(catalog != NULL, error);
    return catalog;
}

static struct fps_digest model_of(size_t job)
{
    return fps_digest_of(ids[job], strlen(ids[job]));
}

static char *summary_of(size_t job, const char *state)
{
    return g_strdup_printf("{\"id\":\"%s\",\"name\":\"%s\",\"state\":\"%s\",\"rounds\":7}",
                           ids[job], names[job], state);
}

static void add_job(fps_catalog *catalog, size_t job, const char *state)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *summary = summary_of(job, state);
    struct fps_submission submission = {(char *)ids[job], .job = (char *)"{}"};
    struct fps_digest model = model_of(job);
    assert_ok(fps_catalog_add_job(catalog, &submission, summary, false, &(bool){0}, &error) &&
                  fps_catalog_update_job(catalog, ids[job], summary,
                                         &(struct fps_result){{&model, 1}}, &error) &&
                  fps_catalog_add_event(catalog, ids[job], "{\"type\":\"job_ended\"}",
                                        &(uint64_t){0}, &error) &&
                  fps_catalog_add_rounds(catalog, ids[job], "{\"round\":1}\n", &error),
              error);
}

static GBytes *make_catalog(void)
{
    fps_catalog *catalog = open_catalog();
    for (size_t job = 0; job < JOBS; job++)
        add_job(catalog, job, "succeeded");
    ck_assert(fps_catalog_set_drained(catalog, &(struct fps_drain){.name = (char *)"w1"}, NULL));
    fps_catalog_close(catalog);
    char *data = NULL;
    gsize size_bytes = 0;
    ck_assert(g_file_get_contents(CATALOG, &data, &size_bytes, NULL));
    return g_bytes_new_take(data, size_bytes);
}

static void write_flipped(GBytes *intact, size_t offset, unsigned bits)
{
    size_t size_bytes = g_bytes_get_size(intact);
    g_autofree uint8_t *data = g_memdup2(g_bytes_get_data(intact, NULL), size_bytes);
    data[offset] ^= (uint8_t)bits;
    unlink(CATALOG "-wal");
    ck_assert(g_file_set_contents_full(CATALOG, (char *)data, (gssize)size_bytes,
                                       G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}

/* Whether the reference leads to its job. It must never lead to another model, or to none. */
static bool finds(fps_catalog *catalog, enum fps_job_key key, const char *reference, size_t job,
                  size_t offset)
{
    g_auto(fps_catalog_job) found = {0};
    g_autoptr(GError) error = NULL;
    if (!fps_catalog_find_job(catalog, key, reference, NULL, NULL, &found, &error)) {
        ck_assert_msg(strstr(error->message, "damaged") != NULL, "byte %zu: %s", offset,
                      error->message);
        return false;
    }
    struct fps_digest model = model_of(job);
    ck_assert_msg(found.is_set_aside || (found.record.result.tables.count == 1 &&
                                         fps_digest_equal(found.record.result.tables.at, &model)),
                  "byte %zu: %s leads to the wrong model", offset, reference);
    return !found.is_set_aside;
}

static void append_listing(fps_catalog *catalog, enum fps_listing listing, const char *job,
                           GString *text)
{
    char *any = (char *)"";
    struct fps_page_query query = {.job = (char *)job, .filter = {any, any, any, any, any}};
    for (bool more = true; more;) {
        struct fps_page page = {0};
        more = fps_catalog_page(catalog, listing, &query, &page, NULL) && *page.text != '\0';
        g_string_append(text, page.text);
        query.after = page.last;
        g_free(page.text);
    }
}

/* All that users can learn from the catalog. */
static char *contents(fps_catalog *catalog, size_t offset)
{
    GString *text = g_string_new(NULL);
    g_auto(GStrv) drained = fps_catalog_drained(catalog, NULL);
    g_string_append(text, drained != NULL && *drained != NULL ? *drained : "");
    append_listing(catalog, FPS_LIST_JOBS, "", text);
    append_listing(catalog, FPS_LIST_EVENTS, "", text);
    for (size_t job = 0; job < JOBS; job++) {
        g_string_append_printf(
            text, "%d %d", finds(catalog, FPS_JOB_ID, ids[job], job, offset),
            finds(catalog, FPS_JOB_NAME, names[job], job == 2 ? 3 : job, offset));
        append_listing(catalog, FPS_LIST_EVENTS, ids[job], text);
        append_listing(catalog, FPS_LIST_ROUNDS, ids[job], text);
    }
    return g_string_free(text, FALSE);
}

static void collect(void *self, const char *what, bool repaired)
{
    g_string_append_printf(self, "%s%s\n", repaired ? "repaired: " : "", what);
}

static char *verify(fps_catalog *catalog, bool repair, size_t offset)
{
    g_autoptr(GError) error = NULL;
    GString *problems = g_string_new(NULL);
    bool ok = fps_catalog_verify(catalog, repair, collect, problems, &error);
    ck_assert_msg(ok, "byte %zu: %s", offset, error->message);
    return g_string_free(problems, FALSE);
}

/* Prune goes by this list, so it must have every job, or else be refused. */
static void assert_no_job_is_overlooked(fps_catalog *catalog, size_t offset)
{
    g_auto(fps_catalog_jobs) jobs = {0};
    ck_assert(fps_catalog_list_jobs(catalog, FPS_ALL_JOBS, &jobs, NULL));
    ck_assert_msg(!fps_catalog_check_jobs(catalog, &jobs, NULL) || jobs.list.count >= JOBS,
                  "byte %zu hides a job", offset);
}

static void check_flip(const char *expected, size_t offset)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(fps_catalog) catalog = fps_catalog_open("state", &error);
    if (catalog == NULL) {
        ck_assert_msg(offset < 4096 && strstr(error->message, "catalog.db") != NULL,
                      "byte %zu, beyond the header and the schema, gives: %s", offset,
                      error->message);
        return;
    }
    g_autofree char *found = contents(catalog, offset);
    assert_no_job_is_overlooked(catalog, offset);
    g_autofree char *problems = verify(catalog, true, offset);
    ck_assert_msg(*problems != '\0' || strcmp(found, expected) == 0, "byte %zu is not named",
                  offset);
    g_autofree char *left = verify(catalog, false, offset);
    ck_assert_msg(*left == '\0', "byte %zu leaves: %s", offset, left);
    g_free(contents(catalog, offset));
    assert_no_job_is_overlooked(catalog, offset);
}

START_TEST(a_flipped_byte_is_harmless_or_named_and_repaired)
{
    g_autoptr(GBytes) intact = make_catalog();
    fps_catalog *catalog = open_catalog();
    g_autofree char *expected = contents(catalog, 0);
    fps_catalog_close(catalog);
    const uint8_t *data = g_bytes_get_data(intact, NULL);
    for (size_t offset = 0, used = 0; offset < g_bytes_get_size(intact); offset++) {
        if (data[offset] == 0 || used++ % ((size_t)STRIDE * SHARES) != (size_t)_i * STRIDE)
            continue;
        write_flipped(intact, offset, 1U << used % 8);
        check_flip(expected, offset);
    }
}
END_TEST

static void flip_model(GBytes *intact, size_t job)
{
    struct fps_digest model = model_of(job);
    const char *data = g_bytes_get_data(intact, NULL);
    const char *at = memmem(data, g_bytes_get_size(intact), &model, sizeof model);
    ck_assert_ptr_nonnull(at);
    write_flipped(intact, (size_t)(at - data), 1);
}

START_TEST(an_update_does_not_hide_damage)
{
    g_autoptr(GBytes) intact = make_catalog();
    flip_model(intact, 0);
    g_autoptr(fps_catalog) catalog = open_catalog();
    g_autoptr(GError) error = NULL;
    ck_assert(!fps_catalog_set_fetched(catalog, ids[0], &error));
    assert_error(error, FPS_FAILED, "the record of job aaaaaaaa");
    ck_assert(!finds(catalog, FPS_JOB_ID, ids[0], 0, 0) &&
              fps_catalog_set_fetched(catalog, ids[1], NULL));
}
END_TEST

START_TEST(a_repair_keeps_the_evidence_and_other_handles_go_on)
{
    g_autoptr(GBytes) intact = make_catalog();
    flip_model(intact, 3);
    ck_assert(fps_catalog_set_shared("state", _i, NULL));
    g_autoptr(fps_catalog) serving = open_catalog();
    g_autoptr(fps_catalog) verifying = open_catalog();
    ck_assert(finds(serving, FPS_JOB_NAME, "first", 0, 0));
    g_autofree char *named = verify(verifying, false, 0);
    ck_assert_str_eq(named, "the record of job dddddddd in " CATALOG " is damaged\n");
    ck_assert_uint_eq(folder_count("state/damaged"), 0);
    g_autofree char *repaired = verify(verifying, true, 0);
    assert_contains(repaired, "repaired: the record of job dddddddd");

    uint64_t number = 0;
    ck_assert(fps_catalog_add_event(serving, NULL, "{}", &number, NULL) && number == JOBS + 1);
    ck_assert(finds(serving, FPS_JOB_ID, ids[2], 2, 0) &&
              !finds(serving, FPS_JOB_NAME, "twin", 3, 0));
    g_auto(GStrv) copies = folder_paths("state/damaged");
    ck_assert_uint_eq(g_strv_length(copies), 1);
    g_mkdir_with_parents("copy", 0700);
    ck_assert_int_eq(rename(copies[0], "copy/catalog.db"), 0);
    g_autoptr(fps_catalog) evidence = fps_catalog_open("copy", NULL);
    g_autofree char *still = verify(evidence, false, 0);
    assert_contains(still, "the record of job dddddddd");
}
END_TEST

START_TEST(only_a_failed_job_can_be_reopened)
{
    g_autoptr(fps_catalog) catalog = open_catalog();
    add_job(catalog, 0, "succeeded");
    add_job(catalog, 1, "failed");
    g_autoptr(GError) error = NULL;
    assert_ok(fps_catalog_reopen_job(catalog, ids[1], &error), error);
    g_auto(GStrv) unfinished = fps_catalog_unfinished_jobs(catalog, NULL);
    ck_assert(g_strv_equal((const char *const *)unfinished, (const char *[]){ids[1], NULL}));
    for (size_t job = 0; job < 2; job++) {
        ck_assert(!fps_catalog_reopen_job(catalog, ids[job], &error));
        assert_error(error, FPS_CONFLICT, job == 0 ? "is succeeded" : "is running");
        g_clear_error(&error);
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("catalog_rows");
    TCase *tcase = system_case(suite, "rows");
    tcase_add_loop_test(tcase, a_flipped_byte_is_harmless_or_named_and_repaired, 0, SHARES);
    tcase_add_test(tcase, an_update_does_not_hide_damage);
    tcase_add_loop_test(tcase, a_repair_keeps_the_evidence_and_other_handles_go_on, 0, 2);
    tcase_add_test(tcase, only_a_failed_job_can_be_reopened);
    return suite;
}
