/* Sealing secrets to the one-time keys of tasks. */
#include "ctl/launch/sealing.h"
#include "tests/support/support.h"

#include <string.h>

#define SECRETS "{\"worker.token\": \"open sesame\"}"

enum {
    TASKS = 3
};

struct tasks {
    struct fps_sealing_pair pairs[TASKS];
    struct fps_sealing_key keys[TASKS];
};

static char *seal_to_new(struct tasks *tasks)
{
    for (size_t i = 0; i < TASKS; i++) {
        g_autofree char *line = fps_sealing_pair_make(&tasks->pairs[i]);
        ck_assert(fps_sealing_key_parse(line, &tasks->keys[i]));
    }
    return fps_seal(SECRETS, tasks->keys, TASKS, NULL);
}

static char *unseal(char *text, struct fps_sealing_pair *pair, GError **error)
{
    FILE *stream = fmemopen(text, strlen(text), "r");
    char *secrets = fps_unseal(stream, pair, error);
    fclose(stream);
    return secrets;
}

static void assert_stays_sealed(char *text, struct fps_sealing_pair *pair, const char *reason)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *secrets = unseal(text, pair, &error);
    ck_assert_ptr_null(secrets);
    assert_error(error, FPS_INVALID, reason);
}

START_TEST(each_task_opens_the_same_text_and_forgets_its_key)
{
    struct tasks tasks;
    g_autofree char *text = seal_to_new(&tasks);
    for (size_t i = 0; i < TASKS; i++) {
        g_autofree char *secrets = unseal(text, &tasks.pairs[i], NULL);
        ck_assert_pstr_eq(secrets, SECRETS);
        ck_assert(sodium_is_zero(tasks.pairs[i].secret_key, sizeof tasks.pairs[i].secret_key));
    }
}
END_TEST

START_TEST(the_public_keys_open_nothing)
{
    struct tasks tasks, others;
    g_autofree char *text = seal_to_new(&tasks);
    g_autofree char *again = seal_to_new(&others);
    ck_assert_str_ne(strrchr(text, ' '), strrchr(again, ' '));
    others.pairs[0].public_key = tasks.keys[0];
    assert_stays_sealed(text, &others.pairs[0], "not sealed to its key");
    assert_stays_sealed(text, &others.pairs[1], "not sealed to its key");
}
END_TEST

START_TEST(a_changed_or_cut_text_is_refused)
{
    struct tasks tasks;
    g_autofree char *text = seal_to_new(&tasks);
    char *ciphertext = strrchr(text, ' ') + 1;
    ciphertext[30] = ciphertext[30] == 'A' ? 'B' : 'A';
    assert_stays_sealed(text, &tasks.pairs[0], "changed on the way");
    ciphertext[4] = '\0';
    assert_stays_sealed(text, &tasks.pairs[1], "changed on the way");
    *strrchr(text, '\n') = '\0';
    assert_stays_sealed(text, &tasks.pairs[2], "ended before");
}
END_TEST

START_TEST(only_a_whole_and_valid_key_is_taken)
{
    struct fps_sealing_key key = {0};
    g_autoptr(GError) error = NULL;
    g_autofree char *text = fps_seal(SECRETS, &key, 1, &error);
    ck_assert_ptr_null(text);
    assert_error(error, FPS_FAILED, "not valid");
    ck_assert(!fps_sealing_key_parse("Welcome to node1", &key));
    ck_assert(!fps_sealing_key_parse("flexps-key AAAA", &key));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("sealing");
    TCase *tcase = test_case(suite, "sealing");
    tcase_add_test(tcase, each_task_opens_the_same_text_and_forgets_its_key);
    tcase_add_test(tcase, the_public_keys_open_nothing);
    tcase_add_test(tcase, a_changed_or_cut_text_is_refused);
    tcase_add_test(tcase, only_a_whole_and_valid_key_is_taken);
    return suite;
}
