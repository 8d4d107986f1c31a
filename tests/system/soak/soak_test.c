/* A seeded soak of real daemons: mixed jobs and table clients under memory caps, on a small disk,
 * with damaged files and every signal. There may be no OOM kill, no wrong digest, and no loss that
 * is not reported to both the client and the event log.
 *
 * It runs episodes of a few overlapping faults, each followed by a recovery, for $SOAK_SECONDS.
 * $SOAK_SEED chooses the faults. What they meet also depends on timing. */
#include "tests/support/system/disk.h"
#include "tests/support/system/events.h"
#include "tests/system/soak/soak.h"

#include <stdio.h>
#include <unistd.h>

enum {
    DEFAULT_SECONDS = 20,
    DEFAULT_SEED = 1,
    MIN_EPISODES = 3,
    FAULTS_PER_EPISODE = 5,
    MAX_PAUSE_MS = 700,
    TICK_MS = 50,
};

static bool has_caps, has_small_disk;

static uint64_t setting(const char *name, uint64_t otherwise)
{
    const char *text = g_getenv(name);
    return text != NULL ? g_ascii_strtoull(text, NULL, 10) : otherwise;
}

void soak_log(const char *format, ...)
{
    static double began_seconds;
    if (began_seconds == 0)
        began_seconds = fps_wall_seconds();
    va_list args;
    va_start(args, format);
    g_autofree char *line = g_strdup_vprintf(format, args);
    va_end(args);
    printf("%7.2f %s\n", fps_wall_seconds() - began_seconds, line);
    fflush(stdout);
}

static void supervise(struct soak *soak)
{
    daemons_supervise(soak);
    jobs_supervise(soak);
}

/* What a table's client and the event log have been told so far. */
struct account {
    struct table_report client;
    unsigned rollbacks, damages;
};

static unsigned count_events(const struct soak *soak, size_t table, const char *type)
{
    return events_count(&soak->cluster, type,
                        test_format("table %s ", table_client_name(soak->clients[table])));
}

/* The second flush has begun after the faults, so the client has then heard of every loss. */
static void await_flushes(struct soak *soak, size_t table)
{
    unsigned before = table_client_report(soak->clients[table]).flushes;
    AWAIT((supervise(soak), table_client_report(soak->clients[table]).flushes >= before + 2));
}

/* Each loss since `*account` needs a new event, and only damage may take back what was flushed. */
static void check_losses(struct soak *soak, size_t table, struct account *account)
{
    struct account now = *account;
    now.client = table_client_report(soak->clients[table]);
    if (now.client.losses == account->client.losses)
        return;
    bool lost_flushed = now.client.flushed_losses > account->client.flushed_losses;
    soak_log("table %s has lost %s pushes", table_client_name(soak->clients[table]),
             lost_flushed ? "flushed" : "unflushed");
    AWAIT((now.rollbacks = count_events(soak, table, "table_rolled_back")) > account->rollbacks);
    AWAIT((now.damages = count_events(soak, table, "checkpoint_damaged")) > account->damages ||
          !lost_flushed);
    *account = now;
}

/* As an operator would, so that the disk is full only when that is meant. */
static void free_space(struct soak *soak)
{
    jobs_check_catalog(soak);
    soak->was_short_of_memory |= events_count(&soak->cluster, "job_low_memory", "") > 0;
    ctl_run(&soak->cluster, 0, "prune --older-than 10s");
    g_auto(GStrv) paths = disk_files(soak->cluster.state_dir);
    for (char **path = paths; *path != NULL; path++)
        if (g_str_has_suffix(*path, ".damaged"))
            unlink(*path);
}

static void run_episode(struct soak *soak, struct account *accounts)
{
    for (size_t i = 0; i < TABLES; i++) {
        accounts[i].rollbacks = count_events(soak, i, "table_rolled_back");
        accounts[i].damages = count_events(soak, i, "checkpoint_damaged");
    }
    for (int i = 0; i < FAULTS_PER_EPISODE; i++) {
        faults_cause_one(soak);
        for (uint64_t ticks = fps_random_below(&soak->random, MAX_PAUSE_MS / TICK_MS); ticks > 0;
             ticks--) {
            g_usleep(TICK_MS * FPS_US_PER_MS);
            supervise(soak);
        }
    }
    daemons_supervise(soak);
    faults_end(soak);
    AWAIT((supervise(soak), daemons_are_up(soak)));
    for (size_t i = 0; i < TABLES; i++) {
        await_flushes(soak, i);
        check_losses(soak, i, &accounts[i]);
    }
    free_space(soak);
    soak_log("recovered");
}

static void finish(struct soak *soak, struct account *accounts)
{
    jobs_finish(soak);
    for (const struct job *job = soak->jobs; job < soak->jobs + JOB_KINDS; job++)
        soak_log("%s succeeded %u times, and failed %u", job->name, job->successes, job->failures);
    for (size_t i = 0; i < TABLES; i++) {
        check_losses(soak, i, &accounts[i]);
        struct table_report report = table_client_report(soak->clients[i]);
        soak_log("table %s had %u flushes, %u losses, %u of flushed pushes, and %u refusals",
                 table_client_name(soak->clients[i]), report.flushes, report.losses,
                 report.flushed_losses, report.refusals);
        table_client_stop(soak->clients[i]);
    }
    free_space(soak);
    ck_assert_msg(soak->was_short_of_memory || !soak->has_caps, "the caps have limited no job");
    daemons_stop(soak);
}

START_TEST(nothing_is_killed_wrong_or_lost_unreported)
{
    uint64_t seed = setting("SOAK_SEED", DEFAULT_SEED);
    struct soak soak = {.random = {seed}, .has_caps = has_caps, .has_small_disk = has_small_disk};
    struct account accounts[TABLES] = {0};
    soak_log("SOAK_SEED=%" G_GUINT64_FORMAT ", %s memory caps, %s a small disk", seed,
             has_caps ? "with" : "without", has_small_disk ? "with" : "without");
    jobs_prepare(&soak);
    daemons_start(&soak);
    AWAIT(daemons_are_up(&soak));
    for (size_t i = 0; i < TABLES; i++)
        soak.clients[i] = table_client_start(&soak.cluster, i == 1, seed);
    double until_seconds = fps_wall_seconds() + (double)setting("SOAK_SECONDS", DEFAULT_SECONDS);
    for (int episode = 0; episode < MIN_EPISODES || fps_wall_seconds() < until_seconds; episode++)
        run_episode(&soak, accounts);
    finish(&soak, accounts);
}
END_TEST

Suite *test_suite(void)
{
    has_caps = test_lacks_memory_caps() == NULL;
    has_small_disk = test_lacks_mounts() == NULL;
    Suite *suite = suite_create("soak");
    TCase *tcase = system_case(suite, "soak");
    tcase_set_timeout(tcase, (double)setting("SOAK_SECONDS", DEFAULT_SECONDS) +
                                 10 * AWAIT_TIMEOUT_SECONDS);
    tcase_add_test(tcase, nothing_is_killed_wrong_or_lost_unreported);
    return suite;
}
