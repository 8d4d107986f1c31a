/* What a checkpoint costs training, beside one copy of the tables, which is what stopping to take a
 * snapshot would cost. The worker has one thread, so the second core is the servers'.
 *
 * One job takes checkpoints now and then. A checkpoint's stall is the time by which the rounds that
 * it overlaps exceed the nearest rounds of their kind that none overlaps. */
#include "common/base/clock.h"
#include "tests/bench/support/two_servers.h"

#include <stdio.h>

enum {
    COPIES = 7,
    NEIGHBOURS = 4,
};

struct round {
    double kind, seconds, ended;
    size_t checkpoint; /* that overlaps it, from 1 */
};

struct history {
    FPS_LIST(struct round) rounds;
    size_t checkpoints;
    double table_bytes;
};

static void mark_overlap(struct history *history, const json_t *checkpoint)
{
    size_t r = (size_t)fps_json_number_at(checkpoint, "round"); /* the next one's index */
    double until = history->rounds.at[r - 1].ended + fps_json_number_at(checkpoint, "seconds");
    history->checkpoints++;
    history->table_bytes = fps_json_number_at(checkpoint, "bytes");
    for (; r < history->rounds.count && history->rounds.at[r - 1].ended < until; r++)
        history->rounds.at[r].checkpoint = history->checkpoints;
}

static struct history read_history(void)
{
    struct history history = {0};
    g_autoptr(json_t) rounds = fps_json_from_lines(bench_read("out/rounds.jsonl"));
    g_autoptr(json_t) events = fps_json_from_lines(bench_read("out/events.jsonl"));
    for (size_t r = 0; r < json_array_size(rounds); r++) {
        const json_t *round = json_array_get(rounds, r);
        *fps_list_add(history.rounds) =
            (struct round){fps_json_number_at(round, "kind"), fps_json_number_at(round, "seconds"),
                           .ended = fps_json_number_at(round, "ended")};
    }
    for (size_t i = 0; i < json_array_size(events); i++)
        if (strcmp(fps_json_text_at(json_array_get(events, i), "type"), "checkpoint") == 0)
            mark_overlap(&history, json_array_get(events, i));
    return history;
}

static double usual_seconds(const struct history *history, size_t index)
{
    struct bench_samples near = {0};
    for (size_t step = 1; near.values.count < NEIGHBOURS && step < 2 * history->rounds.count;
         step++) {
        size_t r = step % 2 == 0 ? index + step / 2 : index - (step + 1) / 2;
        if (r < history->rounds.count && history->rounds.at[r].checkpoint == 0 &&
            history->rounds.at[r].kind == history->rounds.at[index].kind)
            bench_add(&near, history->rounds.at[r].seconds);
    }
    return bench_median(&near);
}

static double median_stall(const struct history *history)
{
    struct bench_samples stalls = {0};
    fps_list_reset(stalls.values, history->checkpoints);
    for (size_t r = 0; r < history->rounds.count; r++)
        if (history->rounds.at[r].checkpoint != 0)
            stalls.values.at[history->rounds.at[r].checkpoint - 1] +=
                history->rounds.at[r].seconds - usual_seconds(history, r);
    return bench_median(&stalls);
}

static double copy_seconds(size_t size_bytes)
{
    struct bench_samples samples = {0};
    g_autofree char *tables = memset(g_malloc(size_bytes), 1, size_bytes);
    for (int rep = 0; rep < COPIES; rep++) {
        double began = fps_wall_seconds();
        g_autofree void *copy = g_memdup2(tables, size_bytes);
        bench_add(&samples, fps_wall_seconds() - began);
    }
    return bench_median(&samples);
}

int main(void)
{
    bench_start("The stall of a checkpoint");
    json_decref(bench_flexpsctl(ARGV("generate", "ratings", "--users", "1000000", "--items", "1000",
                                     "--ratings", "1000000", "--output", "ratings.txt"),
                                NULL));
    bench_write("job.json",
                "{\"app\": \"mf\", \"input\": {\"path\": \"ratings.txt\"}, \"iterations\": 100, "
                "\"params\": {\"rank\": 15}, \"checkpoint_seconds\": 2}");
    struct two_servers servers = {0};
    two_servers_start(&servers);
    test_process *worker = two_servers_start_worker("w1", "1");
    json_decref(two_servers_ctl("run", "job.json", "--output", "out"));
    bench_stop(&worker, SIGTERM);
    two_servers_stop(&servers, SIGTERM);

    struct history history = read_history();
    printf("median of %zu checkpoints of %.0f MB, in %zu rounds\n", history.checkpoints,
           history.table_bytes / 1e6, history.rounds.count);
    bench_report("the stall, and one copy of the tables", "ms", 1e3 * median_stall(&history),
                 1e3 * copy_seconds((size_t)history.table_bytes), 1);
    fps_list_clear(history.rounds);
    return 0;
}
