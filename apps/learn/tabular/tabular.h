/* Data preparation for learners: turns labelled records from LIBSVM, CSV, IDX and text files into
 * units, on the client or at federated sites. `classifies` says whether labels are classes rather
 * than numbers. */
#pragma once

#include "apps/app.h"
#include "apps/learn/tabular/schema/schema.h"
#include "common/input/formats/labelled/labelling.h"

#define FPS_TABULAR_FORMATS "libsvm", "csv", "jsonl", "idx", "labelled-text"

/* Plan metadata. All but FPS_META_TEST describe the training records, as encoded. */
#define FPS_META_FEATURES "features"
#define FPS_META_CLASSES "classes"
#define FPS_META_TRAINING "training_records"
#define FPS_META_TEST "test_records"
#define FPS_META_VALUE_BOUND "value_bound" /* the least power of two above every |value| */
#define FPS_META_NORM "mean_squared_norm"  /* of a record, to three digits */
#define FPS_META_ENTRIES "mean_entries" /* of a record; for text, this and the norm count bytes */
/* Only with outliers: the gradient of a record is scaled down by as much as its largest value
 * exceeds this one. The norm is then that of values clipped to it. */
#define FPS_META_CLIP_VALUE "clip_value"
#define FPS_META_IMAGE_ROWS "image_rows"
#define FPS_META_IMAGE_COLUMNS "image_columns"
/* For numeric labels: the power of two nearest their standard deviation, and their mean, rounded to
 * a sixteenth of that. */
#define FPS_META_LABEL_SPREAD "label_spread"
#define FPS_META_LABEL_MEAN "label_mean"
/* Only for a deep net with small labels: a power of two that multiplies its last layer. The net is
 * trained as if the labels were divided by it. */
#define FPS_META_OUTPUT_SCALE "output_scale"

/* Why a job takes its labels as classes, which decides what happens if they look like a quantity.
 */
enum fps_class_rule {
    FPS_CLASSES_DECLARED,   /* they stay classes */
    FPS_CLASSES_BY_DEFAULT, /* they are read as numbers, and the plan has no classes */
    FPS_CLASSES_BY_LOSS,    /* this and the next: the job is refused */
    FPS_CLASSES_BY_MODEL,
};

/* How far an encoding may change the numbers; see encoding.h. Each includes the ones before. */
enum fps_encoding_scope {
    FPS_ENCODE_MEANS,    /* it only fills missing values */
    FPS_ENCODE_OFFSETS,  /* it subtracts offsets that would cost a float digits */
    FPS_ENCODE_EXTREMES, /* it scales features that are very large or small */
    FPS_ENCODE_ALL,      /* it centres dense features, and gives all a size near 1 */
};

/* Which features with outliers are scaled by their other values; see outliers.h. */
enum fps_outlier_rule {
    FPS_OUTLIERS_NONE,
    /* Those whose outliers have the class that the other values predict. Any other outlier holds
     * the optimal weight of a linear model near zero, and clipping would lead away from that
     * optimum. */
    FPS_OUTLIERS_ON_TREND,
    FPS_OUTLIERS_ALL,
};

struct fps_encoding_policy {
    enum fps_encoding_scope scope;
    bool shifts_labels;
    bool lacks_intercept; /* then offsets need a pivot */
    bool has_l1;          /* only matters for a pivot */
    bool is_for_sgd;
    double sgd_l2;
    enum fps_outlier_rule outliers; /* only for classes, and not at sites */
};

struct fps_tabular_options {
    enum fps_labelling labelling;
    bool is_light;             /* as for fps_round_robin_unit_count */
    bool expects_missing;      /* as in struct fps_labelled_request */
    uint64_t min_unit_records; /* applies if the job does not set `units`; 0 for no minimum */
    enum fps_class_rule class_rule;
    struct fps_encoding_policy encoding;
    const fps_tabular_schema *inherited; /* if not NULL, its encoding of features is used */
};

/* Adds the units, the metadata and the schema to the plan. Each unit is a fair sample of the
 * records, whatever their order, and has an equal share of the test records. For the scheduler, a
 * unit's parameters are its training records, each bound to its entries.
 *
 * A federated job has no input on the client. Its plan reserves a unit for each site, followed by
 * the units of `test.path` in group 1, which fps_tabular_merge_profiles translates to the sites'
 * shared schema. */
bool fps_tabular_prepare(const fps_job *job, const struct fps_data *data,
                         struct fps_tabular_options options, fps_plan_builder *builder,
                         GError **error);

/* The three steps of struct fps_site_hooks. */
GBytes *fps_tabular_profile(const fps_job *job, const struct fps_data *data, bool classifies,
                            GError **error);
bool fps_tabular_merge_profiles(const fps_job *job, struct fps_site_profile *profiles, size_t count,
                                bool classifies, struct fps_encoding_policy policy,
                                fps_plan_builder *builder, GError **error);
bool fps_tabular_load_site(const fps_job *job, const struct fps_data *data, bool classifies,
                           GBytes *schema, struct fps_site_unit *unit, GError **error);

/* A batch of records to predict. All count as `held_out`, and their labels are meaningless. */
struct fps_tabular_batch {
    struct fps_examples examples;
    uint64_t first;         /* how many records came before */
    const char *const *ids; /* by record; NULL if the input has none */
};

typedef bool fps_tabular_batch_fn(void *context, const struct fps_tabular_batch *batch,
                                  GError **error);

/* Reads records, with or without labels, under a model's schema, and passes them to `handle_batch`
 * in order. */
bool fps_tabular_scan(fps_source *source, const fps_tabular_schema *schema,
                      fps_tabular_batch_fn *handle_batch, void *context, GError **error);
