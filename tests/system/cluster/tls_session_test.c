/* Two TLS sessions joined in memory, and the schedule of warnings. */
#include "proto/tls/tls_private.h"
#include "tests/support/system/tls_cluster.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define TEXT "sixteen letters."
#define DAY_SECONDS INT64_C(86400)

enum {
    TEXT_BYTES = sizeof TEXT - 1,
    RECORD_BYTES = TEXT_BYTES + 22, /* under TLS 1.3; TLS 1.2 adds 29 bytes, or 21 with ChaCha20 */
};

struct pair {
    fps_tls_session *dialler, *listener;
};

/* Returns the size of the records, or 0 if they did not bring TEXT. */
static size_t deliver(fps_tls_session *from, fps_tls_session *to, int flipped_byte)
{
    g_autoptr(GByteArray) records = fps_tls_take_output(from);
    struct fps_tls_input input = {0};
    if (records != NULL)
        input = (struct fps_tls_input){records->data, records->len};
    if (records != NULL && flipped_byte >= 0)
        records->data[flipped_byte] ^= 1;
    uint8_t text[TEXT_BYTES];
    bool arrived = fps_tls_decrypt(to, &input, text, sizeof text, NULL) == TEXT_BYTES &&
                   memcmp(text, TEXT, TEXT_BYTES) == 0;
    return arrived && records != NULL ? records->len : 0;
}

static size_t send_text(fps_tls_session *from, fps_tls_session *to)
{
    fps_tls_encrypt(from, (const uint8_t *)TEXT, TEXT_BYTES);
    return deliver(from, to, -1);
}

static struct pair connect_pair(uint64_t records_per_key)
{
    g_autoptr(fps_tls) user = fps_tls_load("user", FPS_TLS_DIALS, NULL);
    g_autoptr(fps_tls) server = fps_tls_load("server", FPS_TLS_LISTENS, NULL);
    user->records_per_key = server->records_per_key = records_per_key;
    struct pair pair = {fps_tls_session_new(user), fps_tls_session_new(server)};
    for (int flights = 0; send_text(pair.listener, pair.dialler) == 0; flights++) {
        ck_assert_int_lt(flights, 4);
        ck_assert_uint_eq(send_text(pair.dialler, pair.listener), 0);
    }
    return pair;
}

static void free_pair(struct pair pair)
{
    fps_tls_session_free(pair.dialler);
    fps_tls_session_free(pair.listener);
}

START_TEST(sessions_speak_tls_1_3_and_change_keys_as_they_go)
{
    tls_cluster_issue_certificates();
    struct pair pair = connect_pair(10);
    unsigned key_updates = 0;
    for (int i = 0; i < 100; i++) {
        size_t size_bytes = send_text(pair.dialler, pair.listener);
        ck_assert_uint_ge(size_bytes, RECORD_BYTES);
        key_updates += size_bytes != RECORD_BYTES;
        ck_assert_uint_ge(send_text(pair.listener, pair.dialler), RECORD_BYTES);
    }
    ck_assert_uint_eq(key_updates, 10);
    free_pair(pair);
}
END_TEST

START_TEST(a_damaged_record_ends_the_session_and_leaves_no_error_for_the_program)
{
    tls_cluster_issue_certificates();
    struct pair pair = connect_pair(UINT64_MAX);
    fps_tls_encrypt(pair.dialler, (const uint8_t *)TEXT, TEXT_BYTES);
    ck_assert_uint_eq(deliver(pair.dialler, pair.listener, RECORD_BYTES / 2), 0);
    ck_assert_uint_eq(fps_openssl.ERR_peek_error(), 0);
    ck_assert_uint_eq(fps_tls_encrypt(pair.listener, (const uint8_t *)TEXT, TEXT_BYTES), 0);
    free_pair(pair);
}
END_TEST

static struct pair open_at_exit;

static void use_tls_after_cleanup(void)
{
    fps_tls *server = fps_tls_latest("server", FPS_TLS_LISTENS, NULL);
    fps_tls_session *session = fps_tls_session_new(server);
    deliver(open_at_exit.dialler, session, -1);
    _exit(send_text(open_at_exit.dialler, open_at_exit.listener) == 0 ? 0 : 1);
}

/* As in Python, whose hashlib starts OpenSSL with the handler that frees everything at exit. Our
 * threads may run after that. */
START_TEST(sessions_end_without_a_crash_when_the_program_frees_openssl)
{
    tls_cluster_issue_certificates();
    pid_t child = fork();
    if (child == 0) {
        atexit(use_tls_after_cleanup);
        __typeof__(OPENSSL_init_crypto) *start =
            dlsym(dlopen("libcrypto.so." G_STRINGIFY(OPENSSL_SHLIB_VERSION), RTLD_NOW),
                  "OPENSSL_init_crypto");
        start(OPENSSL_INIT_ADD_ALL_DIGESTS, NULL);
        open_at_exit = connect_pair(UINT64_MAX);
        exit(2);
    }
    int status = -1;
    waitpid(child, &status, 0);
    ck_assert_int_eq(status, 0);
}
END_TEST

/* Each attempt to load takes the next generation. */
START_TEST(files_that_failed_are_not_loaded_again)
{
    tls_cluster_issue_certificates();
    g_autoptr(fps_tls) first = fps_tls_load("user", FPS_TLS_DIALS, NULL);
    test_write("user/cert.pem", test_read("worker/cert.pem"));
    for (int i = 0; i < 3; i++)
        ck_assert(!fps_tls_check("user", FPS_TLS_DIALS, NULL));
    test_write("user/key.pem", test_read("worker/key.pem"));
    g_autoptr(fps_tls) second = fps_tls_load("user", FPS_TLS_DIALS, NULL);
    ck_assert_uint_eq(second->generation, first->generation + 2);
}
END_TEST

START_TEST(warnings_come_daily_from_thirty_days_before)
{
    struct fps_tls_expiry expiry = {.at_unix = 100 * DAY_SECONDS};
    struct fps_tls_reminder reminder = {0};
    for (int64_t now_unix = 0; now_unix < 110 * DAY_SECONDS; now_unix += DAY_SECONDS / 24)
        ck_assert_int_eq(fps_tls_reminder_is_due(&reminder, expiry, now_unix),
                         now_unix >= 70 * DAY_SECONDS && now_unix % DAY_SECONDS == 0);
    expiry.at_unix += 20 * DAY_SECONDS;
    ck_assert(fps_tls_reminder_is_due(&reminder, expiry, 110 * DAY_SECONDS - 1));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("tls_session");
    TCase *sessions = system_case(suite, "sessions");
    tcase_add_test(sessions, sessions_speak_tls_1_3_and_change_keys_as_they_go);
    tcase_add_test(sessions, a_damaged_record_ends_the_session_and_leaves_no_error_for_the_program);
    tcase_add_test(sessions, sessions_end_without_a_crash_when_the_program_frees_openssl);
    tcase_add_test(sessions, files_that_failed_are_not_loaded_again);
    tcase_add_test(sessions, warnings_come_daily_from_thirty_days_before);
    return suite;
}
