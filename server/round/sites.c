/* The sites of a federated job. Each is a worker with one unit of its own, which is in no store and
 * never moves. A site that leaves gets the same unit back if it returns. */
#include "server/round/run_private.h"

#include <string.h>

/* The site's old unit, or else an unused one, or else that of a site which has left. */
static uint64_t find_site_unit(const fps_run *run, const char *name)
{
    uint64_t vacant = FPS_NO_UNIT;
    for (uint64_t u = 0; u < FPS_MAX_SITES; u++) {
        bool is_free = fps_scheduler_owner(run->scheduler, u) == FPS_NO_RANK;
        if (run->unit_history[u].site == NULL ||
            (is_free && strcmp(run->unit_history[u].site, name) == 0))
            return u;
        if (is_free)
            vacant = u;
    }
    return vacant;
}

static void assign_site_unit(fps_run *run, fps_worker_rank rank)
{
    const char *name = fps_scheduler_name(run->scheduler, rank);
    uint64_t unit = run->workers.at[rank].site = find_site_unit(run, name);
    if (unit == FPS_NO_UNIT)
        return;
    if (g_strcmp0(run->unit_history[unit].site, name) != 0) {
        g_free(run->unit_history[unit].site);
        run->unit_history[unit] = (struct unit_history){g_strdup(name), .drawn = 0};
    }
    fps_scheduler_assign_site(run->scheduler, unit, rank);
}

static int by_name(const void *a, const void *b, void *scheduler)
{
    return strcmp(fps_scheduler_name(scheduler, *(const fps_worker_rank *)a),
                  fps_scheduler_name(scheduler, *(const fps_worker_rank *)b));
}

/* By name, since a unit's number keys its random stream. */
void fps_run_assign_site_units(fps_run *run)
{
    g_autofree fps_worker_rank *ranks = g_new(fps_worker_rank, run->workers.count + 1);
    size_t count = 0;
    for (fps_worker_rank rank = 0; rank < run->workers.count; rank++) {
        const struct worker *worker = &run->workers.at[rank];
        if (worker->present && worker->has_reported && worker->site == FPS_NO_UNIT)
            ranks[count++] = rank;
    }
    qsort_r(ranks, count, sizeof *ranks, by_name, run->scheduler);
    for (size_t i = 0; i < count; i++)
        assign_site_unit(run, ranks[i]);
    run->progress.timing_matters |=
        count != run->plan->initial_sites || run->progress.phase > FPS_RUN_LOADING;
}

void fps_run_on_site_report(fps_run *run, fps_worker_rank rank,
                            const struct fps_site_report *report, struct fps_actions *actions)
{
    struct worker *worker = &run->workers.at[rank];
    if (worker->has_reported || report->records == 0)
        return;
    worker->has_reported = true;
    worker->site_report = *report;
    worker->site_report.profile = report->profile != NULL ? g_bytes_ref(report->profile) : NULL;
    if (run->progress.phase <= FPS_RUN_LOADING)
        return;
    fps_run_assign_site_units(run);
    fps_run_place_unassigned(run, actions);
}

const char *fps_run_missing_site(const fps_run *run)
{
    for (char **name = run->job->input.sites;
         run->progress.driver.rounds == 0 && name != NULL && *name != NULL; name++) {
        bool present = false;
        for (fps_worker_rank rank = 0; rank < run->workers.count; rank++)
            present |= run->workers.at[rank].present &&
                       strcmp(fps_scheduler_name(run->scheduler, rank), *name) == 0;
        if (!present && run->progress.phase <= FPS_RUN_LOADING)
            return *name;
    }
    return NULL;
}

fps_worker_rank fps_run_reading_site(const fps_run *run)
{
    for (fps_worker_rank rank = 0; fps_plan_is_federated(run->plan) && rank < run->workers.count;
         rank++)
        if (run->workers.at[rank].present && !run->workers.at[rank].has_reported)
            return rank;
    return FPS_NO_RANK;
}

uint64_t fps_run_site_records(const fps_run *run)
{
    double claims[FPS_MAX_SITES];
    size_t count = 0;
    FPS_EACH (worker, run->workers)
        if (worker->present && worker->site != FPS_NO_UNIT)
            claims[count++] = (double)MIN(worker->site_report.records, UINT32_MAX);
    fps_robust_clamp(claims, count, run->job->aggregate.faulty.value);
    uint64_t records = 0;
    while (count > 0)
        records += (uint64_t)claims[--count];
    return records;
}
