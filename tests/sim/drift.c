/* Simulated workers whose speeds drift in a random walk. */
#include "tests/sim/sim_private.h"
#include "tests/support/support.h"

#define SLOWEST 0.25
#define DRIFT 0.01 /* the standard deviation of a round's change of speed */

void sim_add_drifting_workers(sim *cluster, size_t count)
{
    for (size_t w = 0; w < count; w++) {
        struct fps_random random = fps_random_stream(cluster->options.seed, 0, w + 1);
        sim_add_worker(cluster, SLOWEST + (1 - SLOWEST) * fps_random_real(&random), 1);
    }
}

double sim_run_drifting_round(sim *cluster)
{
    double capacity = 0;
    for (size_t w = 0; w < cluster->workers->len; w++) {
        /* A separate random stream, so that every policy meets the same speeds. */
        struct fps_random random =
            fps_random_stream(cluster->options.seed, cluster->history.rounds.count + 1, w + 1);
        struct sim_worker *worker = cluster->workers->pdata[w];
        worker->speed *= exp(DRIFT * fps_random_normal(&random));
        capacity += worker->speed;
    }
    size_t before = cluster->history.rounds.count;
    sim_run_rounds(cluster, 1);
    ck_assert_msg(cluster->history.rounds.count > before, "the job has ended: %s",
                  fps_run_progress(cluster->run)->error);
    const struct fps_round_record *round =
        &cluster->history.rounds.at[cluster->history.rounds.count - 1];
    double work = 0;
    FPS_EACH (attempt, round->attempts)
        work += attempt->times.cpu_seconds;
    return round->seconds / (work / capacity);
}
