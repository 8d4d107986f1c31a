/* Tests the content-addressed blob store, and its trimming as a cache. */
#include "common/store/store.h"
#include "tests/support/support.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static fps_store *open_store(void)
{
    g_autoptr(GError) error = NULL;
    fps_store *store = fps_store_open(test_path("store"), FPS_UNSYNCED, &error);
    assert_ok(store != NULL, error);
    return store;
}

static struct fps_digest put(const fps_store *store, const char *text)
{
    g_autoptr(GBytes) blob = g_bytes_new(text, strlen(text));
    struct fps_digest digest;
    ck_assert(fps_store_put(store, blob, &digest, NULL));
    return digest;
}

static const char *name_of(const struct fps_digest *digest)
{
    struct fps_digest_text text = fps_digest_text(digest);
    return test_format("store/blobs/%s", text.hex);
}

START_TEST(a_blob_is_named_by_its_blake2b_digest)
{
    g_autoptr(fps_store) store = open_store();
    struct fps_digest digest = put(store, "abc");
    ck_assert_str_eq(
        name_of(&digest),
        "store/blobs/bddd813c634239723171ef3fee98579b94964e3bb1cb3e427262c8c068d52319");
    g_autoptr(GBytes) blob = fps_store_get(store, &digest, NULL);
    ck_assert_mem_eq(g_bytes_get_data(blob, NULL), "abc", 3);
}
END_TEST

START_TEST(a_damaged_blob_is_reported_and_removed)
{
    g_autoptr(fps_store) store = open_store();
    struct fps_digest digest = put(store, "abc");
    test_write(name_of(&digest), "abd");
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(fps_store_get(store, &digest, &error));
    assert_error(error, FPS_NOT_FOUND, "damaged");
    ck_assert(!fps_store_has(store, &digest));
}
END_TEST

START_TEST(an_unfinished_blob_leaves_nothing)
{
    g_autoptr(fps_store) store = open_store();
    fps_store_writer *writer = fps_store_begin(store, NULL);
    ck_assert(fps_store_append(writer, "abc", 3, NULL));
    fps_store_writer_free(writer);
    ck_assert_uint_eq(fps_store_trim(store, UINT64_MAX), 0);
    ck_assert_int_eq(rmdir(test_path("store/partial")), 0);
}
END_TEST

START_TEST(trimming_removes_the_least_recently_used)
{
    g_autoptr(fps_store) store = open_store();
    struct fps_digest digests[] = {put(store, "one"), put(store, "two"), put(store, "six")};
    for (int i = 0; i < 3; i++)
        utimensat(AT_FDCWD, test_path(name_of(&digests[i])),
                  (struct timespec[]){{i + 1, 0}, {i + 1, 0}}, 0);
    g_bytes_unref(fps_store_get(store, &digests[0], NULL));
    ck_assert_uint_eq(fps_store_trim(store, 7), 6);
    ck_assert(fps_store_has(store, &digests[0]) && !fps_store_has(store, &digests[1]) &&
              fps_store_has(store, &digests[2]));
}
END_TEST

START_TEST(trimming_spares_other_files_and_the_only_copy)
{
    g_autoptr(fps_store) cache = open_store();
    test_write("store/blobs/mine.bin", "precious");
    fps_store_trim(cache, 0);
    ck_assert_str_eq(test_read(test_path("store/blobs/mine.bin")), "precious");
    g_autoptr(fps_store) store = fps_store_open(test_path("store"), FPS_SYNCED, NULL);
    struct fps_digest digest = put(store, "abc");
    fps_store_trim(cache, 0);
    ck_assert(fps_store_has(store, &digest));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("store");
    TCase *tcase = test_case(suite, "store");
    tcase_add_test(tcase, a_blob_is_named_by_its_blake2b_digest);
    tcase_add_test(tcase, a_damaged_blob_is_reported_and_removed);
    tcase_add_test(tcase, an_unfinished_blob_leaves_nothing);
    tcase_add_test(tcase, trimming_removes_the_least_recently_used);
    tcase_add_test(tcase, trimming_spares_other_files_and_the_only_copy);
    return suite;
}
