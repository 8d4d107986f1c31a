#include "server/jobs/crashes.h"

enum {
    CRASHES_BEFORE_TRIAL = 3,
    SAME_CRASH_US = 100000, /* a rollback this soon after a death is due to that */
};

void fps_crashes_count_death(struct fps_crashes *crashes, int64_t seen_us, int64_t now_us)
{
    if (seen_us < crashes->counted_us)
        return;
    ++*(crashes->has_company ? &crashes->in_company : &crashes->alone);
    crashes->counted_us = now_us;
}

void fps_crashes_count_rollback(struct fps_crashes *crashes, int64_t now_us)
{
    if (!crashes->has_company)
        crashes->rollbacks++;
    else if (crashes->counted_us == 0 || now_us - crashes->counted_us > SAME_CRASH_US)
        crashes->in_company++;
}

void fps_crashes_count_round(struct fps_crashes *crashes, uint64_t rounds)
{
    crashes->alone = 0;
    if (rounds > crashes->best_round) {
        crashes->best_round = rounds;
        crashes->in_company = 0;
    }
}

void fps_crashes_count_checkpoint(struct fps_crashes *crashes, uint64_t rounds)
{
    crashes->in_company = crashes->rollbacks = 0;
    if (crashes->best_round == UINT64_MAX)
        crashes->best_round = rounds;
}

bool fps_crashes_need_trial(const struct fps_crashes *crashes)
{
    return crashes->in_company >= CRASHES_BEFORE_TRIAL;
}

json_t *fps_crashes_json(const struct fps_crashes *crashes)
{
    return json_pack("{si si si ss?}", "in_company", (int)crashes->in_company, "alone",
                     (int)crashes->alone, "rollbacks", (int)crashes->rollbacks, "runs",
                     !crashes->has_run      ? NULL
                     : crashes->has_company ? "in_company"
                                            : "alone");
}

/* How far the job had come is not known, so only a checkpoint shows that it has got further. */
struct fps_crashes fps_crashes_resume(const json_t *saved)
{
    const char *runs = fps_json_text_at(saved, "runs");
    struct fps_crashes crashes = {(unsigned)fps_json_number_at(saved, "in_company"),
                                  (unsigned)fps_json_number_at(saved, "alone"),
                                  (unsigned)fps_json_number_at(saved, "rollbacks"),
                                  .has_company = g_str_equal(runs, "in_company"),
                                  .best_round = UINT64_MAX};
    if (*runs != '\0')
        fps_crashes_count_rollback(&crashes, 0);
    return crashes;
}
