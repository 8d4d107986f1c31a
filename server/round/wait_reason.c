/* The status text that says what a run is waiting for. */
#include "server/round/run_private.h"

enum {
    MAX_NAMED = 3
};

static char *name_stragglers(const fps_run *run)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "round %" G_GUINT64_FORMAT " on", run->round.number + 1);
    size_t count = 0;
    FPS_EACH (attempt, run->round.attempts)
        if (attempt->state == FPS_ATTEMPT_OPEN && ++count <= MAX_NAMED)
            g_string_append_printf(text, "%s %s", count > 1 ? "," : "",
                                   fps_scheduler_name(run->scheduler, attempt->rank));
    if (count > MAX_NAMED)
        g_string_append_printf(text, " and %zu more", count - MAX_NAMED);
    return g_string_free(text, FALSE);
}

bool fps_run_lacks_workers(const fps_run *run)
{
    enum fps_run_phase phase = run->progress.phase;
    return phase == FPS_RUN_WAITING || fps_run_missing_site(run) != NULL ||
           fps_run_lacks_sites(run) ||
           (phase < FPS_RUN_FINISHED && g_hash_table_size(run->ranks) == 0);
}

char *fps_describe_shortage(const fps_job *job, size_t workers, uint64_t wanted,
                            const char *missing)
{
    const char *dataset = job->input.dataset;
    if (missing != NULL)
        return g_strdup_printf("site %s: no worker of that name has --dataset %s", missing,
                               dataset);
    if (dataset != NULL)
        return g_strdup_printf("sites: %zu of %" G_GUINT64_FORMAT
                               " workers with --dataset %s are connected",
                               workers, wanted, dataset);
    return workers == 0 ? g_strdup("a worker: none is connected")
                        : g_strdup_printf("more workers: %zu of %" G_GUINT64_FORMAT " connected",
                                          workers, wanted);
}

char *fps_run_wait_reason(const fps_run *run)
{
    enum fps_run_phase phase = run->progress.phase;
    guint present = g_hash_table_size(run->ranks);
    if (phase >= FPS_RUN_FINISHED)
        return NULL;
    if (fps_run_lacks_workers(run))
        return fps_describe_shortage(
            run->job, fps_run_lacks_sites(run) ? run->round.units : present,
            fps_run_lacks_sites(run) ? fps_aggregate_min_sites(&run->job->aggregate)
                                     : run->min_workers,
            fps_run_missing_site(run));
    if (fps_run_reading_site(run) != FPS_NO_RANK &&
        (phase == FPS_RUN_LOADING || fps_run_site_records(run) == 0))
        return g_strdup_printf("site %s to read its data",
                               fps_scheduler_name(run->scheduler, fps_run_reading_site(run)));
    if (phase == FPS_RUN_LOADING)
        return g_strdup_printf(
            "%s to fetch its units",
            fps_scheduler_name(run->scheduler, fps_scheduler_still_loading(run->scheduler)));
    if (fps_run_awaits_input(run))
        return g_strdup("its stream's next window");
    if (run->taking_snapshot)
        return g_strdup("its servers to begin a checkpoint");
    return phase == FPS_RUN_RUNNING ? name_stragglers(run) : g_strdup("the commit of a round");
}
