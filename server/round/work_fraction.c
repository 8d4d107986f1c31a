/* How long each unit of a sampled round takes, and FedProx's answer for a site that is slow: it is
 * asked for as much of its work as it can do in the time that a typical site takes. */
#include "common/base/clock.h"
#include "server/round/run_private.h"

#include <math.h>

#define MEMORY 0.6
#define CLEARLY_SLOWER 1.25
#define OF_DEADLINE 0.7
#define LONGER_AFTER_MISS 1.5
#define FRACTION_STEPS 64 /* so that a record of it reads back exactly */

static double work_fraction_of(const struct unit_history *history)
{
    return history->work_fraction > 0 ? history->work_fraction : 1;
}

double fps_unit_history_seconds(const struct unit_history *history)
{
    return history->fixed_seconds + history->compute_seconds * work_fraction_of(history);
}

void fps_run_record_report(fps_run *run, const struct fps_attempt *attempt)
{
    const struct fps_attempt_times *times = &attempt->times;
    for (size_t u = 0; u < attempt->task.units.count; u++) {
        struct unit_history *history = &run->unit_history[attempt->task.units.at[u]];
        double kept = fps_unit_history_seconds(history) > 0 ? MEMORY : 0;
        history->utility = attempt->totals.at[u * run->round.totals_per_unit + FPS_TOTAL_UTILITY];
        history->fixed_seconds =
            kept * history->fixed_seconds +
            (1 - kept) * fmax(times->measured_seconds - times->compute_seconds, 0);
        history->compute_seconds = kept * history->compute_seconds +
                                   (1 - kept) * times->compute_seconds / work_fraction_of(history);
    }
}

/* A missed deadline shows only that the unit takes longer than it was given. */
void fps_run_record_miss(fps_run *run, const struct fps_attempt *attempt)
{
    double seconds = LONGER_AFTER_MISS * fps_seconds(run->now_us - attempt->handed_out_us);
    for (size_t u = 0; attempt->handed_out && u < attempt->task.units.count; u++) {
        struct unit_history *history = &run->unit_history[attempt->task.units.at[u]];
        history->compute_seconds +=
            fmax(seconds - fps_unit_history_seconds(history), 0) / work_fraction_of(history);
    }
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double fps_run_typical_seconds(const fps_run *run)
{
    double seconds[FPS_MAX_SITES];
    size_t count = 0;
    FPS_EACH (worker, run->workers) {
        const struct unit_history *history = worker->present && worker->site != FPS_NO_UNIT
                                                 ? &run->unit_history[worker->site]
                                                 : NULL;
        if (history != NULL && fps_unit_history_seconds(history) > 0)
            seconds[count++] = history->fixed_seconds + history->compute_seconds;
    }
    qsort(seconds, count, sizeof *seconds, ascending);
    return count > 0 ? seconds[(count - 1) / 2] : 0;
}

double fps_run_work_fraction(const fps_run *run, const struct unit_history *history,
                             double typical_seconds)
{
    double seconds = CLEARLY_SLOWER * typical_seconds, min = run->round.step.min_work_fraction;
    if (run->job->sync.deadline_seconds > 0)
        seconds = fmin(seconds, OF_DEADLINE * run->job->sync.deadline_seconds);
    if (min == 0 || history->compute_seconds == 0 ||
        history->fixed_seconds + history->compute_seconds <= seconds)
        return 0;
    double fraction = fmax((seconds - history->fixed_seconds) / history->compute_seconds, min);
    return ceil(fraction * FRACTION_STEPS) / FRACTION_STEPS;
}
