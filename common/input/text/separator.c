/* The head of a file is split by each candidate in turn, and the one that makes the most sense of
 * it wins. Two that make equal sense are an error, never a guess. */
#include "common/input/text/layout.h"

#include <inttypes.h>

static const struct candidate {
    const char *mark, *name;
} candidates[] = {
    {"\t", "tabs"}, {"::", "\"::\""}, {";", "semicolons"},
    {"|", "\"|\""}, {",", "commas"},  {" ", "spaces"},
};

/* Reasons to believe in a separator. Each outweighs all the lesser ones. */
enum merit {
    SPLITS = 1 << 0,  /* most records have two fields or more */
    CLEAN = 1 << 1,   /* and the first two hold no other candidate but spaces */
    TABBED = 1 << 2,  /* it is the tab, which nobody puts inside a field */
    NUMERIC = 1 << 3, /* the first two are whole numbers */
    NAMED = 1 << 4,   /* a header with known names comes out */
};

struct trial {
    const char *mark;
    unsigned merits;
    size_t records, split, clean, numeric;
    size_t regular; /* records of the usual width, with the first two fields filled */
    size_t widest;
    bool spaced; /* some second field has a space inside */
    uint64_t line;
};

char *fps_separator_name(const char *separator)
{
    for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++)
        if (strcmp(candidates[i].mark, separator) == 0)
            return g_strdup(candidates[i].name);
    return g_strdup_printf("\"%s\"", separator);
}

static bool is_clean(struct fps_field field)
{
    bool quoted = field.size > 0 && field.text[field.size] == '"';
    for (size_t i = 0; !quoted && i < G_N_ELEMENTS(candidates); i++) {
        const char *mark = candidates[i].mark;
        if (*mark != ' ' && memmem(field.text, field.size, mark, strlen(mark)) != NULL)
            return false;
    }
    return true;
}

static void weigh_record(struct trial *trial, const struct fps_record *record, size_t width)
{
    if (record->count < 2 || record->error != NULL)
        return;
    struct fps_field a = record->fields[0], b = record->fields[1];
    /* In "a,<tab>b" the tab is padding. */
    if (*trial->mark == '\t' && a.size > 0 && strchr(",;|", a.text[a.size - 1]) != NULL)
        return;
    if (trial->split++ == 0)
        trial->line = record->line;
    trial->clean += is_clean(a) && is_clean(b);
    trial->numeric += fps_field_is_integer(a) && fps_field_is_integer(b);
    trial->regular += record->count == width && a.size > 0 && b.size > 0;
    trial->widest = MAX(trial->widest, record->count);
    trial->spaced |= memchr(b.text, ' ', b.size) != NULL;
}

static bool has_named_header(const struct fps_format_spec *shape,
                             const struct fps_record_sample *sample, bool exact)
{
    for (size_t i = 0; i < MIN(sample->records.count, FPS_MAX_TITLES); i++) {
        const struct fps_record *record = &sample->records.at[i];
        size_t width = fps_record_sample_width(sample, MIN(i + 1, sample->records.count - 1));
        if (fps_format_spec_is_header(shape, record))
            return width >= 2 && (!exact || width == record->count);
    }
    return false;
}

static struct trial try_mark(const struct fps_sniff_input *sniff, struct fps_dialect dialect)
{
    g_auto(fps_record_sample) sample;
    fps_record_sample_take(&sample, &dialect, &sniff->head);
    struct trial trial = {.mark = dialect.separator, .records = sample.records.count};
    size_t width = fps_record_sample_width(&sample, 0);
    FPS_EACH (record, sample.records)
        weigh_record(&trial, record, width);
    if (trial.split > 0 && has_named_header(sniff->spec, &sample, *trial.mark == ' '))
        trial.merits = NAMED;
    return trial;
}

static void award(struct trial *trial, size_t records)
{
    if (trial->split == 0 || (trial->merits == 0 && 2 * trial->split < records))
        return;
    trial->merits |= SPLITS | (2 * trial->clean > trial->split ? CLEAN : 0) |
                     (2 * trial->numeric >= trial->split ? NUMERIC : 0);
    if (*trial->mark == '\t')
        trial->merits |= TABBED;
}

/* Spaces also split at tabs, and are common inside fields, so they have rules of their own. */
static const struct trial *against_spaces(const struct trial *best, const struct trial *spaces,
                                          bool ragged, const struct trial **rival)
{
    if (*best->mark != '\t') {
        /* As in "alice bob 0,5". */
        if (spaces->merits == best->merits && (best->merits & CLEAN) != 0 &&
            spaces->regular == spaces->records)
            *rival = spaces;
        return spaces->merits > best->merits ? spaces : best;
    }
    unsigned spaces_merits = spaces->merits | TABBED | (best->merits & CLEAN);
    if (spaces->merits == 0 || spaces_merits != best->merits)
        return spaces->merits != 0 && spaces_merits > best->merits ? spaces : best;
    if (ragged && best->widest == 2 && best->spaced)
        *rival = spaces;
    /* Columns aligned with runs of tabs, or lines that differ in what they use. */
    bool mixed =
        ragged ? (best->merits & NUMERIC) != 0 : spaces->regular > best->regular && !best->spaced;
    return mixed ? spaces : best;
}

static bool choose(const struct fps_sniff_input *sniff, const struct trial *trials,
                   struct fps_dialect *dialect, GError **error)
{
    const struct trial *spaces = &trials[G_N_ELEMENTS(candidates) - 1];
    const struct trial *best = trials, *rival = NULL;
    for (const struct trial *trial = trials + 1; trial < spaces; trial++) {
        if (trial->merits >= best->merits)
            rival = trial->merits == best->merits && best->merits != 0 ? trial : NULL;
        if (trial->merits > best->merits)
            best = trial;
    }
    best = best->merits != 0 ? against_spaces(best, spaces, sniff->spec->ragged, &rival) : spaces;
    dialect->separator = best->mark;
    if (rival == NULL || rival == best || best == spaces)
        return true;
    const char *earlier = sniff->earlier != NULL ? sniff->earlier->dialect.separator : "";
    if (strcmp(earlier, rival->mark) == 0)
        dialect->separator = earlier;
    if (strcmp(earlier, dialect->separator) == 0)
        return true;
    g_autofree char *one = fps_separator_name(best->mark);
    g_autofree char *other = fps_separator_name(rival->mark);
    return fps_fail(error, FPS_INVALID,
                    "%s:%" PRIu64 ": the fields could be separated by %s or by %s; "
                    "set input.separator",
                    sniff->name, best->line, one, other);
}

bool fps_separator_detect(const struct fps_sniff_input *sniff, struct fps_dialect *dialect,
                          GError **error)
{
    dialect->separator = sniff->input->separator;
    if (dialect->separator != NULL)
        return true;
    struct trial trials[G_N_ELEMENTS(candidates)];
    size_t most_split = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++) {
        trials[i] = try_mark(
            sniff, (struct fps_dialect){candidates[i].mark, .comments = dialect->comments});
        most_split = MAX(most_split, trials[i].split);
    }
    /* Records that nothing splits, such as titles and lone vertices, have no vote. */
    for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++)
        award(&trials[i], MIN(most_split, trials[i].records));
    return choose(sniff, trials, dialect, error);
}
