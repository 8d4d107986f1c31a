/* The head of a file is split by each candidate in turn, and the one that makes the most sense of
 * it wins. Two that make equal sense are an error, never a guess. */
#include "common/input/detect/steps.h"

#include <inttypes.h>

enum {
    TAB,
    SPACES = 5,
    CANDIDATES,
};

static const struct candidate {
    const char *mark, *name;
} candidates[CANDIDATES] = {
    [TAB] = {"\t", "tabs"}, {",", "commas"},  {";", "semicolons"},
    {"|", "\"|\""},         {"::", "\"::\""}, [SPACES] = {" ", "spaces"},
};

/* What one candidate makes of the head. */
struct trial {
    const char *mark;
    bool is_named;  /* a header with known names comes out */
    size_t regular; /* records of the usual width, if that is two or more */
    size_t width;
    double cells, numbers;
    double unclean; /* cells that hold another candidate, as they do under a wrong one */
    uint64_t line;
};

char *fps_separator_name(const char *separator)
{
    for (size_t i = 0; i < CANDIDATES; i++)
        if (strcmp(candidates[i].mark, separator) == 0)
            return g_strdup(candidates[i].name);
    return g_strdup_printf("\"%s\"", separator);
}

static bool is_clean(struct fps_field field)
{
    if (field.size == 0 || field.text[field.size] == '"' || *field.text == '{')
        return true;
    for (size_t i = 0; i < SPACES; i++)
        if (memmem(field.text, field.size, candidates[i].mark, strlen(candidates[i].mark)) != NULL)
            return false;
    return *field.text != '"';
}

static void add_record(struct trial *trial, const struct fps_record *record, bool is_ragged)
{
    struct fps_field first = record->fields[0];
    /* In "a,<tab>b" the tab is padding. */
    bool is_padded =
        *trial->mark == '\t' && first.size > 0 && strchr(",;|", first.text[first.size - 1]) != NULL;
    if (record->written < 2 || record->error != NULL || is_padded ||
        (!is_ragged && record->written != trial->width))
        return;
    if (trial->regular++ == 0)
        trial->line = record->line;
    trial->cells += (double)record->count;
    for (size_t column = 0; column < record->count; column++) {
        struct fps_amount amount;
        bool is_number = fps_field_is_number(record->fields[column]) ||
                         (*trial->mark == ';' && fps_amount_parse(record->fields[column], &amount));
        trial->numbers += is_number;
        trial->unclean += !is_number && !is_clean(record->fields[column]);
    }
}

static bool has_named_header(const fps_head *head, const fps_record_sample *sample, size_t width)
{
    bool is_exact = *sample->tokenizer.dialect.separator == ' ' && !head->spec->is_ragged;
    for (size_t i = 0; i < MIN(sample->records.count, FPS_MAX_TITLES + 1); i++) {
        const struct fps_record *record = &sample->records.at[i];
        if (record->written >= 2 && (is_exact ? record->written == width : width >= 2) &&
            fps_header_has_names(head, sample, record))
            return true;
    }
    return false;
}

static struct trial try_mark(const fps_head *head, const char *mark,
                             const struct fps_text_block *text)
{
    struct fps_dialect dialect = head->layout.dialect;
    dialect.separator = mark;
    g_auto(fps_record_sample) sample;
    fps_record_sample_take(&sample, &dialect, text, FPS_LAYOUT_RECORDS);
    struct trial trial = {mark, .width = fps_record_sample_width(&sample, 0).written};
    FPS_EACH (record, sample.records)
        add_record(&trial, record, head->spec->is_ragged);
    trial.is_named = trial.regular > 0 && has_named_header(head, &sample, trial.width);
    return trial;
}

/* For each regular record, the mean of 4 for a number, 3 for a word and 1 for an unclean cell. */
static double score_of(const struct trial *trial)
{
    double mean = 3 + (trial->numbers - 2 * trial->unclean) / MAX(trial->cells, 1);
    return (double)trial->regular * mean * (trial->unclean > 0 && *trial->mark == ' ' ? 0.7 : 1);
}

static bool has_only_numbers(const struct trial *trial)
{
    return trial->regular > 0 && trial->numbers == trial->cells;
}

/* Nobody puts a tab inside a field, so tabs win unless they only align the columns. */
static bool is_better(const struct trial *trial, const struct trial *best)
{
    if (trial->is_named != best->is_named)
        return trial->is_named;
    if (*best->mark == '\t' && best->regular >= trial->regular)
        return has_only_numbers(trial) && !has_only_numbers(best) &&
               trial->regular == best->regular;
    return score_of(trial) > score_of(best);
}

static bool are_equally_good(const fps_head *head, const struct trial *best,
                             const struct trial *other)
{
    if (other == best || other->regular < best->regular || best->is_named || has_only_numbers(best))
        return false;
    /* In "a<tab>b c", the list may be one name or two. */
    if (*best->mark == '\t')
        return head->spec->is_ragged && *other->mark == ' ' && best->width == 2 &&
               other->cells > best->cells;
    return (other->numbers > 0) == (best->numbers > 0) &&
           (other->unclean > 0) == (best->unclean > 0) &&
           !fps_format_spec_has(head->spec, FPS_ROLE_TEXT);
}

/* Excel may name the separator on a line of its own, which this passes. */
static const char *take_announced(struct fps_text_block *text)
{
    const char *at = text->start;
    at += g_str_has_prefix(at, FPS_BYTE_ORDER_MARK) ? strlen(FPS_BYTE_ORDER_MARK) : 0;
    for (size_t i = 0; text->start < text->end && i < CANDIDATES; i++) {
        if (strncmp(at, "sep=", 4) == 0 && at[4] == *candidates[i].mark &&
            (at[5] == '\r' || at[5] == '\n')) {
            text->start = strchr(at, '\n') + 1;
            text->line++;
            return candidates[i].mark;
        }
    }
    return NULL;
}

/* A single column has no separator, so its cells may hold spaces and commas. It shows by its name,
 * or by any one name above cells such as 1,5. */
static bool is_one_column(const fps_head *head, const struct fps_text_block *text)
{
    struct fps_dialect dialect = head->layout.dialect;
    dialect.separator = "\t";
    g_auto(fps_record_sample) lines;
    fps_record_sample_take(&lines, &dialect, text, FPS_LAYOUT_RECORDS);
    const struct fps_record *top = lines.records.at;
    if (head->spec->needs_two_columns || top == NULL ||
        fps_record_sample_width(&lines, 0).written > 1 || top->written > 1)
        return false;
    struct fps_column_profile below = fps_column_profile_of(&lines, 1, 0, head->input->missing);
    if (memchr(top->fields->text, ',', top->fields->size) == NULL && below.numbers > 0 &&
        below.numbers == fps_column_profile_filled(&below) &&
        (below.decimal != FPS_DECIMAL_UNKNOWN || below.unclear > 0))
        return !fps_field_is_number(top->fields[0]);
    return fps_header_has_names(head, &lines, top);
}

static bool choose(fps_head *head, const struct trial *trials, size_t count, GError **error)
{
    const struct trial *best = trials;
    for (const struct trial *trial = trials + 1; trial < trials + count; trial++)
        best = is_better(trial, best) ? trial : best;
    const char *known = head->known != NULL ? head->known->separator : NULL;
    if (best->regular == 0) {
        head->layout.dialect.separator = known != NULL ? known : head->spec->shares_ids ? " " : ",";
        return true;
    }
    head->layout.dialect.separator = best->mark;
    for (const struct trial *other = trials; other < trials + count; other++) {
        if (!are_equally_good(head, best, other) || g_strcmp0(known, best->mark) == 0)
            continue;
        head->layout.dialect.separator = other->mark;
        g_autofree char *one = fps_separator_name(best->mark);
        g_autofree char *another = fps_separator_name(other->mark);
        return g_strcmp0(known, other->mark) == 0 ||
               fps_fail(error, FPS_INVALID,
                        "%s:%" PRIu64 ": the fields could be separated by %s or by %s; "
                        "set input.separator",
                        head->name, best->line, one, another);
    }
    return true;
}

bool fps_separator_detect(fps_head *head, struct fps_text_block *text, GError **error)
{
    if (head->spec->is_verbatim)
        return true;
    const char *announced = take_announced(text);
    const char **separator = &head->layout.dialect.separator;
    *separator = head->input->separator != NULL ? head->input->separator : announced;
    if (*separator == NULL && is_one_column(head, text))
        *separator = "\t";
    if (*separator != NULL)
        return true;
    struct trial trials[CANDIDATES];
    size_t count = fps_format_spec_has(head->spec, FPS_ROLE_TEXT) ? SPACES : CANDIDATES;
    for (size_t i = 0; i < count; i++)
        trials[i] = try_mark(head, candidates[i].mark, text);
    return choose(head, trials, count, error);
}
