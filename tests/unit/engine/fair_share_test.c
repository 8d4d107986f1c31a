/* Dividing the places in the queue, and a worker's time, among users. */
#include "common/base/clock.h"
#include "server/jobs/queue/fair_share.h"
#include "tests/support/support.h"
#include "worker/run/cpu_share.h"

enum {
    MAX_JOBS = 64
};

struct queue {
    struct fps_job_share jobs[MAX_JOBS];
    fps_job_shares shares;
    size_t places;
    int64_t now_us;
};

static struct fps_job_share *submit(struct queue *queue, const char *owner, double weight,
                                    int64_t priority)
{
    struct fps_job_share *job = &queue->jobs[queue->shares.count];
    *job = (struct fps_job_share){g_intern_string(owner), weight, priority, .can_pause = true,
                                  .since_us = ++queue->now_us};
    return *fps_list_add(queue->shares) = job;
}

static size_t running_of(const struct queue *queue, const char *owner)
{
    size_t count = 0;
    FPS_EACH (job, queue->shares)
        count += (*job)->is_running && (owner == NULL || strcmp((*job)->owner, owner) == 0);
    return count;
}

static bool start_one(struct queue *queue)
{
    size_t count = 0;
    g_autofree size_t *order = fps_fair_share_order(&queue->shares, &count);
    for (size_t i = 0; i < count; i++) {
        struct fps_job_share *job = &queue->jobs[order[i]];
        if (running_of(queue, NULL) == queue->places) {
            int64_t paused = fps_fair_share_choose_pause(&queue->shares, job, queue->now_us);
            if (paused < 0)
                continue;
            queue->jobs[paused].is_running = false;
            queue->jobs[paused].has_paused = true;
            queue->jobs[paused].since_us = ++queue->now_us;
        }
        job->is_running = true;
        job->since_us = ++queue->now_us;
        return true;
    }
    return false;
}

static void settle(struct queue *queue)
{
    for (int starts = 0; start_one(queue); starts++)
        ck_assert_msg(starts < 4 * MAX_JOBS, "jobs pause each other without end");
}

START_TEST(a_newcomer_gets_a_place_from_the_user_who_has_them_all)
{
    struct queue queue = {.places = 8};
    for (int i = 0; i < 12; i++)
        submit(&queue, "ada", 100, i == 7 ? 5 : 0);
    settle(&queue);
    struct fps_job_share *newcomer = submit(&queue, "bo", 1, -9);
    settle(&queue);
    ck_assert(newcomer->is_running && queue.jobs[7].is_running);
    ck_assert_uint_eq(running_of(&queue, "ada"), 7);
    fps_list_clear(queue.shares);
}
END_TEST

START_TEST(places_follow_the_weights)
{
    struct queue queue = {.places = 8};
    for (int i = 0; i < 20; i++) {
        submit(&queue, i < 10 ? "ada" : "bo", i < 10 ? 1 : 3, 0);
        settle(&queue);
    }
    ck_assert_uint_eq(running_of(&queue, "ada"), 2);
    ck_assert_uint_eq(running_of(&queue, "bo"), 6);
    fps_list_clear(queue.shares);
}
END_TEST

START_TEST(priority_orders_one_users_jobs_and_no_others)
{
    struct queue queue = {.places = 2};
    struct fps_job_share *low = submit(&queue, "ada", 1, 0), *other = submit(&queue, "bo", 1, -5);
    settle(&queue);
    struct fps_job_share *middle = submit(&queue, "ada", 1, 1), *high = submit(&queue, "ada", 1, 2);
    settle(&queue);
    ck_assert(high->is_running && other->is_running && !low->is_running && !middle->is_running);
    ck_assert(!middle->has_paused);
    fps_list_clear(queue.shares);
}
END_TEST

START_TEST(a_job_that_cannot_pause_keeps_its_place)
{
    struct queue queue = {.places = 1};
    submit(&queue, "ada", 1, 0)->can_pause = false;
    settle(&queue);
    struct fps_job_share *newcomer = submit(&queue, "bo", 1, 0);
    settle(&queue);
    ck_assert(!newcomer->is_running);
    fps_list_clear(queue.shares);
}
END_TEST

START_TEST(a_job_that_has_given_up_its_memory_gets_it_back_after_a_turn)
{
    struct queue queue = {.places = 8};
    submit(&queue, "ada", 1, 0);
    submit(&queue, "bo", 3, 0);
    settle(&queue);
    struct fps_job_share *big = submit(&queue, "ada", 1, 0);
    big->has_paused = big->lacks_memory = true;
    ck_assert_int_eq(fps_fair_share_choose_pause(&queue.shares, big, queue.now_us), -1);
    queue.now_us += FPS_TURN_SECONDS * FPS_US_PER_SECOND;
    ck_assert_int_eq(fps_fair_share_choose_pause(&queue.shares, big, queue.now_us), 1);
    fps_list_clear(queue.shares);
}
END_TEST

START_TEST(users_who_outnumber_the_places_take_turns)
{
    const char *const names[] = {"ada", "bo", "cy", "dee", "eli"};
    struct queue queue = {.places = 2};
    size_t turns[G_N_ELEMENTS(names)] = {0};
    for (size_t i = 0; i < 3 * G_N_ELEMENTS(names); i++)
        submit(&queue, names[i % G_N_ELEMENTS(names)], 1, 0);
    for (int turn = 0; turn < 50; turn++) {
        settle(&queue);
        for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
            turns[i] += running_of(&queue, names[i]);
        queue.now_us += FPS_TURN_SECONDS * FPS_US_PER_SECOND;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        ck_assert_msg(turns[i] >= 17 && turns[i] <= 23, "%s had %zu turns", names[i], turns[i]);
    fps_list_clear(queue.shares);
}
END_TEST

START_TEST(any_queue_settles_with_its_places_full)
{
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)_i);
    struct queue queue = {.places = (size_t)g_rand_int_range(random, 1, 9)};
    for (size_t i = 0; i < MAX_JOBS; i++) {
        int user = g_rand_int_range(random, 0, 2 + _i % 7);
        submit(&queue, test_format("user%d", user), 0.5 + user * user,
               g_rand_int_range(random, 0, 3));
        queue.now_us += g_rand_int_range(random, 0, 40) * FPS_US_PER_SECOND;
        settle(&queue);
        ck_assert_uint_eq(running_of(&queue, NULL), MIN(i + 1, queue.places));
    }
    fps_list_clear(queue.shares);
}
END_TEST

/* One thread serves the jobs in slices of 10 ms, and each job's round is one slice. */
static void serve(fps_cpu_shares *shares, struct fps_cpu_share *jobs, size_t count, int slices,
                  int *had)
{
    for (size_t i = 0; i < count; i++)
        fps_cpu_shares_wake(shares, &jobs[i]);
    for (int slice = 0; slice < slices; slice++) {
        size_t best = 0;
        for (size_t i = 1; i < count; i++)
            best = fps_cpu_share_precedes(&jobs[i], &jobs[best], 0) ? i : best;
        fps_cpu_shares_charge(shares, &jobs[best], 0.01);
        fps_cpu_shares_wake(shares, &jobs[best]);
        had[best]++;
    }
}

START_TEST(time_goes_by_users_weights_and_then_by_priority)
{
    fps_cpu_shares shares;
    fps_cpu_shares_init(&shares, 1);
    struct fps_cpu_share jobs[] = {{"ada", 0, .weight = 3},
                                   {"bo", 7, .weight = 1},
                                   {"bo", 7, .weight = 1},
                                   {"bo", 6, .weight = 1}};
    int had[G_N_ELEMENTS(jobs)] = {0};
    serve(&shares, jobs, G_N_ELEMENTS(jobs), 8000, had);
    ck_assert_int_le(abs(had[0] - 6000), 30);
    ck_assert_int_le(abs(had[1] - 1000), 30);
    ck_assert_int_le(abs(had[2] - 1000), 30);
    ck_assert_int_eq(had[3], 0);
    fps_cpu_shares_clear(&shares);
}
END_TEST

START_TEST(a_newcomer_goes_first_but_only_briefly)
{
    fps_cpu_shares shares;
    fps_cpu_shares_init(&shares, 1);
    struct fps_cpu_share jobs[] = {{"ada", 0, .weight = 1},
                                   {_i == 0 ? "bo" : "ada", 0, .weight = 1}};
    int before[1] = {0}, first[2] = {0}, later[2] = {0};
    serve(&shares, jobs, 1, 100000, before);
    serve(&shares, jobs, 2, 20, first);
    serve(&shares, jobs, 2, 200, later);
    ck_assert_int_eq(first[1], 20);
    ck_assert_int_le(abs(later[0] - later[1]), 10);
    fps_cpu_shares_clear(&shares);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("fair_share");
    TCase *places = test_case(suite, "places");
    tcase_add_test(places, a_newcomer_gets_a_place_from_the_user_who_has_them_all);
    tcase_add_test(places, places_follow_the_weights);
    tcase_add_test(places, priority_orders_one_users_jobs_and_no_others);
    tcase_add_test(places, a_job_that_cannot_pause_keeps_its_place);
    tcase_add_test(places, a_job_that_has_given_up_its_memory_gets_it_back_after_a_turn);
    tcase_add_test(places, users_who_outnumber_the_places_take_turns);
    tcase_add_loop_test(places, any_queue_settles_with_its_places_full, 0, 21);
    TCase *time = test_case(suite, "time");
    tcase_add_test(time, time_goes_by_users_weights_and_then_by_priority);
    tcase_add_loop_test(time, a_newcomer_goes_first_but_only_briefly, 0, 2);
    return suite;
}
