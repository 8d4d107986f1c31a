/* Every method of fps_methods, called by every kind of caller on every kind of server. rules.c says
 * who is to be served, so a new method fails here until it has a rule there. */
#include "tests/system/users/rules.h"

struct outcome {
    GError *error;
    GBytes *reply; /* encoded */
};

static void clear_outcome(struct outcome *outcome)
{
    g_clear_error(&outcome->error);
    g_bytes_unref(outcome->reply);
}

static struct outcome call(fps_channel *channel, enum fps_method method, const void *request)
{
    const struct fps_wire_schema *schema = fps_methods[method].reply;
    g_autofree void *reply = schema != NULL ? g_malloc0(schema->size_bytes) : NULL;
    struct outcome outcome = {0};
    if (fps_channel_call(channel, method, request, reply, FPS_BULK_MS, &outcome.error) &&
        reply != NULL) {
        outcome.reply = fps_wire_to_bytes(schema, reply);
        fps_wire_clear(schema, reply);
    }
    return outcome;
}

static struct outcome attempt(const struct trial *trial, const struct rule *rule)
{
    g_autoptr(fps_channel) channel =
        callers_connect(&trial->scene->callers, trial->caller, trial->target);
    if (rule->needs_backup) {
        struct outcome begun = call(channel, FPS_BACKUP_BEGIN, NULL);
        clear_outcome(&begun);
    }
    struct outcome outcome = call(channel, trial->method, rule->request);
    fps_channel_close(channel);
    return outcome;
}

static void expect(bool holds, const struct trial *trial, const char *fault,
                   const struct outcome *outcome)
{
    if (!holds)
        ck_abort_msg("%s by %s on the %s: %s (status %d: %s)", fps_methods[trial->method].name,
                     caller_name(trial->caller), target_name(trial->target), fault,
                     fps_error_status(outcome->error),
                     outcome->error != NULL ? outcome->error->message : "served");
}

static bool is_served(const struct trial *trial, const struct rule *rule)
{
    return (rule->targets & trial->target) != 0 && (rule->served & trial->caller) != 0;
}

/* A local server routes most of what a coordinator does, for its administrator alone. */
static void try_if_refused(const struct trial *trial, const struct rule *rule)
{
    ck_assert_msg(rule->targets != 0, "%s has no rule", fps_methods[trial->method].name);
    if (is_served(trial, rule) || (trial->target == LOCAL_SERVER &&
                                   (trial->caller == ADMIN || trial->method == FPS_AUTH_HELLO)))
        return;
    struct outcome outcome = attempt(trial, rule);
    enum fps_status status = fps_error_status(outcome.error);
    expect(status == FPS_DENIED ||
               (status == FPS_UNSUPPORTED && (rule->targets & trial->target) == 0) ||
               (status == FPS_STALE && (rule->told_stale & trial->caller) != 0),
           trial, "it should be refused", &outcome);
    clear_outcome(&outcome);
}

static bool has_mark(GBytes *reply, const struct rule *rule)
{
    return memmem(fps_data_of(reply), fps_size_of(reply),
                  rule->mark != NULL ? (const void *)rule->mark : rule->marking_digest,
                  rule->mark != NULL ? strlen(rule->mark) : sizeof *rule->marking_digest) != NULL;
}

static void try_if_served(const struct trial *trial, const struct rule *rule)
{
    if (!is_served(trial, rule))
        return;
    struct outcome outcome = attempt(trial, rule);
    expect(fps_error_status(outcome.error) == rule->status, trial, "it should be served", &outcome);
    bool is_marked = (rule->marked & trial->caller) != 0;
    expect(rule->marked == 0 || has_mark(outcome.reply, rule) == is_marked, trial,
           is_marked ? "the reply lacks its mark" : "the reply should not have the mark", &outcome);
    clear_outcome(&outcome);
    if (rule->restore != NULL)
        rule->restore(trial->scene);
}

static void try_all_callers(struct scene *scene, enum fps_method method,
                            void (*run)(const struct trial *, const struct rule *))
{
    for (unsigned target = COORDINATOR; target <= LOCAL_SERVER; target <<= 1)
        for (unsigned caller = NOBODY; caller <= MEMBER; caller <<= 1)
            rules_apply(&(struct trial){scene, method, caller, target}, run);
}

/* Refusals go first, since what a served call does may take effect later. */
static void try_every_method(bool by_uid)
{
    struct scene scene;
    scene_start(&scene, by_uid);
    g_autofree char *before = scene_state(&scene);
    for (enum fps_method method = 0; method < FPS_METHOD_COUNT; method++) {
        try_all_callers(&scene, method, try_if_refused);
        g_autofree char *after = scene_state(&scene);
        size_t same = 0;
        while (before[same] == after[same] && before[same] != '\0')
            same++;
        ck_assert_msg(before[same] == after[same], "a refused %s made \"%.200s\" of \"%.200s\"",
                      fps_methods[method].name, after + same, before + same);
    }
    for (enum fps_method method = 0; method < FPS_METHOD_COUNT; method++)
        try_all_callers(&scene, method, try_if_served);
    scene_clear(&scene);
}

static enum fps_status pull_from_job(struct scene *scene, enum caller caller, enum target target)
{
    struct outcome outcome =
        attempt(&(struct trial){scene, FPS_TABLE_PULL, caller, target},
                &(struct rule){.request = &(struct fps_pull){scene->run, .any_round = true}});
    enum fps_status status = fps_error_status(outcome.error);
    clear_outcome(&outcome);
    return status;
}

/* The rules name a client's table. Whatever is shared, users never reach those of a job. */
START_TEST(a_jobs_tables_are_closed_to_users_who_know_its_run)
{
    struct scene scene;
    scene_start(&scene, false);
    AWAIT(pull_from_job(&scene, WORKER, COORDINATOR) == FPS_OK ||
          pull_from_job(&scene, WORKER, SHARD_SERVER) == FPS_OK);
    for (unsigned caller = OWNER; caller <= WRITER; caller <<= 1) {
        ck_assert_int_eq(pull_from_job(&scene, caller, COORDINATOR), FPS_STALE);
        ck_assert_int_eq(pull_from_job(&scene, caller, SHARD_SERVER), FPS_STALE);
    }
    scene_clear(&scene);
}
END_TEST

START_TEST(over_tcp_each_method_serves_the_tokens_of_its_rule_and_no_others)
{
    try_every_method(false);
}
END_TEST

START_TEST(over_ipc_each_method_serves_the_uids_of_its_rule_and_no_others)
{
    try_every_method(true);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("methods");
    TCase *tokens = system_case(suite, "tokens");
    tcase_add_test(tokens, a_jobs_tables_are_closed_to_users_who_know_its_run);
    tcase_add_test(tokens, over_tcp_each_method_serves_the_tokens_of_its_rule_and_no_others);
    test_add_unless(identities_lack_uids(), system_case(suite, "uids"),
                    over_ipc_each_method_serves_the_uids_of_its_rule_and_no_others);
    return suite;
}
