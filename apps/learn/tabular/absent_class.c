#include "apps/learn/tabular/absent_class.h"

#include <inttypes.h>
#include <math.h>

#define MAX_CHANCE 0.05 /* that a test like training lacks some class that is so common */
#define LARGE_SHARE 0.1

enum {
    MIN_UNKNOWN = 3
};

/* Many is a large share, or half of what an average class other than the absent one would have. */
static bool has_many_unknown(const struct fps_test_fit *labels, double absent_share)
{
    double average_share = (1 - absent_share) / (double)MAX(labels->training_distinct - 1, 1);
    return labels->unknown >= MIN_UNKNOWN &&
           (double)labels->unknown >= fmin(LARGE_SHARE, average_share / 2) * (double)labels->values;
}

bool fps_absent_class_check(const fps_tabular_schema *schema, const uint64_t *in_training,
                            const uint64_t *in_test, const struct fps_test_fit *labels,
                            GError **error)
{
    uint64_t classes = fps_tabular_class_count(schema), absent = 0;
    double absent_share = 0;
    for (uint64_t k = 0; k < classes; k++) {
        double share = in_training != NULL
                           ? (double)in_training[k] / (double)labels->training_records
                           : 1 / (double)classes;
        if (in_test[k] == 0 && share > absent_share) {
            absent = k;
            absent_share = share;
        }
    }
    if (!has_many_unknown(labels, absent_share) ||
        (double)classes * pow(1 - absent_share, (double)labels->values) > MAX_CHANCE)
        return true;
    return fps_fail(error, FPS_INVALID,
                    "test: %" PRIu64 " of its %" PRIu64
                    " labels are not in training, such as \"%s\", and none is training's \"%s\"; "
                    "write them alike, or if they are other classes, list those of both in "
                    "input.classes",
                    labels->unknown, labels->values, labels->unknown_example.text,
                    fps_text_excerpt(fps_tabular_class_name(schema, absent)).text);
}
