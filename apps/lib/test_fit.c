#include "apps/lib/test_fit.h"

#include <inttypes.h>
#include <math.h>

#define MIN_SHARE_OF_EXPECTED 0.1
#define MAX_CHANCE 0.1

enum {
    MIN_VALUES_TO_REFUSE = 3
};

static bool hardly_matches(const struct fps_test_fit *fit)
{
    /* About the highest chance that one more record like those of training has a new value. */
    double novelty =
        fmin((double)fit->training_distinct / (double)MAX(fit->training_records, 1), 1);
    double expected = (1 - novelty) * (double)fit->values;
    return fit->values >= MIN_VALUES_TO_REFUSE && fit->training_distinct > 0 &&
           (double)(fit->values - fit->unknown) < MIN_SHARE_OF_EXPECTED * expected &&
           pow(novelty, (double)fit->unknown) < MAX_CHANCE;
}

bool fps_test_fit_check(const struct fps_test_fit *fit, const char *what, const char *advice,
                        GError **error)
{
    return !hardly_matches(fit) ||
           fps_fail(error, FPS_INVALID,
                    "test: %" PRIu64 " of its %" PRIu64
                    " %s are not in training: it has \"%s\", and training has \"%s\"; write them "
                    "alike, or %s",
                    fit->unknown, fit->values, what, fit->unknown_example.text,
                    fit->training_example.text, advice);
}

void fps_test_fit_report(const struct fps_test_fit *fit, const char *kind, const char *effect,
                         struct fps_plan *plan)
{
    if (fit->unknown == 0)
        return;
    g_autofree char *name = g_strconcat(FPS_META_UNKNOWN_IN_TEST_PREFIX, kind, NULL);
    fps_plan_set_metadata(plan, name, (double)fit->unknown);
    fps_plan_add_decision(plan,
                          "test: %" PRIu64 " of %" PRIu64 " %s not in training, such as \"%s\"; %s",
                          fit->unknown, fit->values, kind, fit->unknown_example.text, effect);
}
