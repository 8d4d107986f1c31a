#include "apps/learn/tabular/labels.h"

#include "apps/learn/tabular/schema/infer_schema.h"
#include "common/input/ids/spellings.h"
#include "common/input/values/amount.h"

#include <inttypes.h>
#include <math.h>

#define NEARLY_ALL 0.9

enum {
    RECORDS_OF_A_CLASS = 10, /* whole numbers that average this many records are classes */
    MANY_VALUES = 20,
    /* Fewer labels than these are classes even if each has only one record. */
    MIN_UNREPEATED = 4,
};

/* Of the distinct labels, apart from `records`. */
struct label_stats {
    uint64_t records, distinct;
    uint64_t numbers, fractions, amounts; /* the last two are among the numbers */
    double lowest, highest;
    struct fps_excerpt example;
};

/* Such as 007 and 01.10, but not 0.5 mg or 01:30. */
static bool is_code(const char *name)
{
    return *name == '0' && g_ascii_isdigit(name[1]) && strchr(name, ':') == NULL;
}

static void add_label(struct label_stats *stats, const char *name)
{
    struct fps_amount amount;
    double value = 0;
    if (fps_name_is_number(fps_text_field(name), &value)) {
        stats->numbers++;
        stats->fractions += value != floor(value);
        stats->lowest = fmin(stats->lowest, value);
        stats->highest = fmax(stats->highest, value);
    } else if (!is_code(name) && g_utf8_validate(name, -1, NULL) &&
               fps_amount_parse(fps_text_field(name), &amount) && !amount.has_unknown_unit) {
        value = isnan(amount.with_point) ? amount.with_comma : amount.with_point;
        stats->numbers++;
        stats->amounts++;
        stats->fractions += strpbrk(name, ".,") != NULL && value != floor(value);
    }
}

static struct label_stats stats_of(const fps_classes *classes, uint64_t records)
{
    struct label_stats stats = {records, fps_classes_count(classes), .lowest = INFINITY,
                                .highest = -INFINITY};
    for (uint32_t k = 0; k < stats.distinct; k++)
        add_label(&stats, fps_classes_name(classes, k));
    if (stats.distinct > 0)
        stats.example = fps_text_excerpt(fps_classes_name(classes, 0));
    return stats;
}

/* Beyond the most classes that there can be, it looks at evenly spaced labels, and scales up. */
static struct label_stats stats_of_records(const fps_labelled_data *records)
{
    g_autoptr(fps_classes) classes = fps_classes_new();
    uint64_t labels = fps_ids_count(records->labels), step = labels / 2 / FPS_MAX_CLASSES + 1;
    for (uint64_t label = 0; label < labels; label += step)
        fps_classes_add(classes, fps_ids_field(records->labels, (uint32_t)label));
    struct label_stats stats = stats_of(classes, records->count);
    if (step > 1) {
        stats.numbers = stats.numbers * labels / stats.distinct;
        stats.distinct = labels;
    }
    return stats;
}

/* A stray word among numbers does not make them classes; reading them as numbers then reports it.
 */
static bool is_quantity(const struct label_stats *stats)
{
    if (stats->numbers + 1 < stats->distinct &&
        (double)stats->numbers < NEARLY_ALL * (double)stats->distinct)
        return false;
    if (stats->fractions > FPS_MAX_FRACTIONAL_CLASSES)
        return true;
    if (stats->distinct > MANY_VALUES)
        return stats->records < RECORDS_OF_A_CLASS * stats->distinct;
    bool are_consecutive = stats->fractions + stats->amounts == 0 &&
                           stats->highest - stats->lowest < (double)stats->distinct;
    return stats->records < 2 * stats->distinct && !are_consecutive &&
           stats->numbers >= MIN_UNREPEATED;
}

static bool are_words_that_differ(const struct label_stats *stats)
{
    return stats->distinct >= MIN_UNREPEATED && 2 * stats->numbers <= stats->distinct &&
           (double)stats->distinct >= NEARLY_ALL * (double)stats->records;
}

static bool fail_quantity(const struct label_stats *stats, enum fps_class_rule rule, GError **error)
{
    return fps_fail(error, FPS_INVALID,
                    "the labels are %" PRIu64 " different numbers in %" PRIu64
                    " records, like a quantity; to predict a number, %s; if they are classes, list "
                    "them in input.classes",
                    stats->distinct, stats->records,
                    rule == FPS_CLASSES_BY_MODEL ? "use the app linear or mlp"
                                                 : "set params.loss to \"squared\"");
}

static const char *how_to_find_labels(const char *format)
{
    if (fps_format_is_table(format))
        return "name the right column in input.columns.label";
    return strcmp(format, "labelled-text") == 0
               ? "if the label is last on each line, set input.format to \"csv\" and "
                 "input.columns.text to the column of text"
               : "check that each line starts with its label";
}

static bool fail_words(const struct label_stats *stats, const char *format, GError **error)
{
    return fps_fail(error, FPS_INVALID,
                    "the labels are %" PRIu64 " different words in %" PRIu64
                    " records, such as \"%s\", so no class can be learned; %s, or if they are "
                    "classes, list them in input.classes",
                    stats->distinct, stats->records, stats->example.text,
                    how_to_find_labels(format));
}

static bool read_as_numbers(fps_tabular_input *input, struct fps_labelled_request *request,
                            const struct label_stats *stats, struct fps_plan *plan, GError **error)
{
    g_clear_pointer(&input->records, fps_labelled_data_free);
    fps_plan_clear(plan); /* the second reading adds the same counts and notes */
    request->labelling = FPS_LABELS_NUMBERS;
    if ((input->records = fps_labelled_data_read(request, plan, error)) == NULL)
        return fps_fail_within(error,
                               "the labels are a quantity, unless input.classes lists them: ");
    fps_plan_add_decision(plan,
                          "the labels are a quantity, with %" PRIu64
                          " different numbers in %" PRIu64
                          " records: a regression; set params.classify for classes",
                          stats->distinct, stats->records);
    return true;
}

static bool check_labels(fps_tabular_input *input, struct fps_labelled_request *request,
                         enum fps_class_rule rule, struct fps_plan *plan, GError **error)
{
    struct label_stats stats = stats_of_records(input->records);
    if (!is_quantity(&stats))
        return !are_words_that_differ(&stats) || fail_words(&stats, request->format, error);
    return rule == FPS_CLASSES_BY_DEFAULT ? read_as_numbers(input, request, &stats, plan, error)
                                          : fail_quantity(&stats, rule, error);
}

static void note_case_variants(const fps_tabular_schema *schema, struct fps_plan *plan)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (uint64_t k = 0; k < fps_tabular_class_count(schema); k++) {
        const char *name = fps_tabular_class_name(schema, k);
        if (!g_hash_table_add(seen, g_utf8_casefold(name, -1))) {
            fps_plan_add_decision(plan, "the class \"%s\" differs from another only in letter case",
                                  fps_text_excerpt(name).text);
            return;
        }
    }
}

bool fps_labels_read_training(fps_tabular_input *input, struct fps_labelled_request *request,
                              enum fps_class_rule rule, uint64_t holdout_every,
                              struct fps_plan *plan, GError **error)
{
    bool is_open = request->labelling == FPS_LABELS_CLASSES && rule != FPS_CLASSES_DECLARED;
    if ((input->records = fps_labelled_data_read(request, plan, error)) == NULL ||
        (is_open && !check_labels(input, request, rule, plan, error)) ||
        !fps_tabular_bind(input, request->source, NULL, holdout_every, error))
        return false;
    note_case_variants(input->inferred_schema, plan);
    return true;
}

bool fps_labels_check_shared(const fps_job *job, const fps_tabular_schema *schema, uint64_t records,
                             GError **error)
{
    struct label_stats stats = stats_of(schema->classes, records);
    return job->input.classes != NULL || !is_quantity(&stats) ||
           fail_quantity(&stats, FPS_CLASSES_BY_LOSS, error);
}
