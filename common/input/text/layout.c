#include "common/input/text/layout.h"

enum {
    MAX_HEAD_BYTES = 4 << 20 /* stop here, however few records the head has */
};

static const char *const usual_comments[] = {"#", "%", NULL};
static const char *const no_comments[] = {NULL};

struct fps_layout fps_numbers_layout(const struct fps_input *input)
{
    return (struct fps_layout){
        .dialect = {input->separator != NULL ? input->separator : " ",
                    .comments = input->comment != NULL ? (const char *const *)input->comment
                                                       : usual_comments},
        .max_fields = SIZE_MAX,
    };
}

bool fps_layout_peek(fps_lines *lines, const char *const *comments, size_t records,
                     struct fps_text_block *head, GError **error)
{
    for (bool whole = false; !whole;) {
        if (!fps_lines_peek(lines, head, &whole, error))
            return false;
        g_auto(fps_record_sample) sample;
        fps_record_sample_take(&sample, &(struct fps_dialect){"\t", .comments = comments}, head);
        if (sample.records.count >= records ||
            (sample.records.count > 0 && head->end - head->start > MAX_HEAD_BYTES))
            break;
    }
    return true;
}

bool fps_layout_is_header(const struct fps_layout *layout, const struct fps_record *record)
{
    if (layout->names == NULL)
        return false;
    for (size_t i = 0; i < record->count; i++) {
        const char *name = layout->names[i];
        struct fps_field field = record->fields[i];
        if (name == NULL || strlen(name) != field.size ||
            g_ascii_strncasecmp(name, field.text, field.size) != 0)
            return false;
    }
    return layout->names[record->count] == NULL;
}

static char **copy_names(const struct fps_record *header)
{
    char **names = g_new0(char *, header->count + 1);
    for (size_t i = 0; i < header->count; i++)
        names[i] = g_strndup(header->fields[i].text, header->fields[i].size);
    return names;
}

/* SNAP and NumPy put the column names in the last comment. Splits it into `comment`. */
static bool has_commented_header(const struct fps_sniff_input *sniff,
                                 const struct fps_record_sample *sample,
                                 struct fps_record_sample *comment)
{
    const struct fps_format_spec *spec = sniff->spec;
    if (sample->top_comment == NULL || sniff->input->header == FPS_HEADER_ABSENT ||
        fps_format_spec_named(spec, sample->records.at, FPS_HINTED) > 0)
        return false;
    struct fps_text_block line = {sample->top_comment, strchr(sample->top_comment, '\n') + 1, 1};
    fps_record_sample_take(
        comment,
        &(struct fps_dialect){sample->tokenizer.dialect.separator, .comments = no_comments}, &line);
    if (comment->records.count == 0)
        return false;
    comment->records.at->line = sample->records.at->line - 1;
    bool only_candidate = sniff->input->header == FPS_HEADER_PRESENT &&
                          fps_field_is_integer(sample->records.at->fields[0]);
    return comment->records.at->count == fps_record_sample_width(sample, 0) &&
           (only_candidate || fps_format_spec_is_header(spec, comment->records.at));
}

static bool has_word_ids(const struct fps_layout *layout, const struct fps_format_spec *spec,
                         const struct fps_record_sample *sample, size_t first)
{
    for (size_t role = 0; role < (spec->ragged ? 1 : spec->role_count); role++) {
        size_t integers =
            fps_record_sample_count(sample, first, layout->columns[role], fps_field_is_integer);
        if (!spec->roles[role].is_number && 2 * integers < sample->records.count - first)
            return true;
    }
    return false;
}

/* An unquoted separator inside an id or a number would shift the later fields unnoticed.
 * So where that can happen, a record may not be wider than the others. */
static size_t max_fields(const struct fps_layout *layout, const struct fps_format_spec *spec,
                         const struct fps_record_sample *sample, size_t first)
{
    char separator = layout->dialect.separator[0];
    bool can_shift = separator != '\t' && has_word_ids(layout, spec, sample, first);
    size_t needed = 0;
    for (size_t role = 0; role < spec->role_count; role++) {
        if (spec->roles[role].asked.number != 0)
            return SIZE_MAX;
        can_shift |= separator == ',' && spec->roles[role].is_number;
        needed = MAX(needed, layout->columns[role] + 1);
    }
    if (!can_shift || spec->ragged)
        return SIZE_MAX;
    if (layout->names != NULL)
        return MAX(MAX(g_strv_length(layout->names), layout->width), needed);
    size_t filled = fps_record_sample_count(sample, first, needed, fps_field_is_filled);
    bool stray_words = separator == ' ' && filled < sample->records.count - first &&
                       fps_record_sample_count(sample, first, needed, fps_field_is_number) < filled;
    return layout->width <= needed || stray_words ? needed : SIZE_MAX;
}

static bool is_short_number(struct fps_field field)
{
    uint32_t value = 0;
    return fps_field_digits(field, &value);
}

static bool is_plain(const struct fps_layout *layout, const struct fps_sniff_input *sniff,
                     const struct fps_record_sample *sample, size_t first)
{
    if (layout->width != sniff->spec->role_count || strlen(layout->dialect.separator) != 1 ||
        sniff->input->missing != NULL || sniff->input->comment != NULL ||
        (layout->names != NULL && g_ascii_isdigit(layout->names[0][0])))
        return false;
    for (size_t role = 0; role < layout->width; role++)
        if (layout->columns[role] != role ||
            fps_record_sample_count(sample, first, role, is_short_number) == 0)
            return false;
    return true;
}

/* Sets what follows from the contents of the roles' columns. */
static void analyze_columns(struct fps_layout *layout, const struct fps_sniff_input *sniff,
                            const struct fps_record_sample *sample, size_t first)
{
    const struct fps_format_spec *spec = sniff->spec;
    for (size_t role = 0; role < spec->role_count; role++)
        if (spec->roles[role].is_number)
            layout->decimal_comma |= fps_record_sample_count(sample, first, layout->columns[role],
                                                             fps_field_has_decimal_comma) > 0;
    layout->max_fields = max_fields(layout, spec, sample, first);
    layout->is_plain = is_plain(layout, sniff, sample, first);

    /* Below a header, "#tag" can be an id. Tabs between numbers are an edge list, not a CSV
     * file. */
    char separator = layout->dialect.separator[0];
    bool is_table =
        separator == '\t' ? has_word_ids(layout, spec, sample, first) : separator != ' ';
    if (is_table && layout->names != NULL && first > 0 && sniff->input->comment == NULL)
        layout->dialect.comments = no_comments;
}

/* When a file was split into several, only the first has the header. */
static bool continues_earlier(const struct fps_layout *layout, const struct fps_sniff_input *sniff)
{
    const struct fps_layout *earlier = sniff->earlier;
    return earlier != NULL && earlier->names != NULL && layout->names == NULL &&
           (sniff->spec->ragged ||
            layout->width <= MAX(earlier->width, g_strv_length(earlier->names)));
}

/* Sets layout->start past the titles and the header. */
static void find_start(struct fps_layout *layout, const struct fps_sniff_input *sniff,
                       const struct fps_record_sample *sample,
                       const struct fps_header_position *position)
{
    g_auto(fps_tokenizer) tokenizer;
    fps_tokenizer_start(&tokenizer, &sample->tokenizer.dialect, &sniff->head);
    for (size_t i = 0; i < position->first; i++)
        fps_tokenizer_next(&tokenizer);
    layout->title_count = position->first - (position->first > 0 && position->header != NULL);
    layout->comment_count = tokenizer.comment_count;
    layout->start = tokenizer.at;
}

static bool fill_layout(struct fps_layout *layout, const struct fps_sniff_input *sniff,
                        const struct fps_record_sample *sample,
                        const struct fps_header_position *position, GError **error)
{
    layout->width = fps_record_sample_width(sample, position->first);
    if (position->header != NULL)
        layout->names = copy_names(position->header);
    if (continues_earlier(layout, sniff)) {
        layout->names = g_strdupv(sniff->earlier->names);
        layout->dialect.comments = sniff->earlier->dialect.comments;
        memcpy(layout->columns, sniff->earlier->columns, sizeof layout->columns);
    } else if (sniff->spec->ragged) {
        for (size_t role = 0; role < FPS_MAX_COLUMN_ROLES; role++)
            layout->columns[role] = role;
    } else if (!fps_columns_assign(sniff, sample, position, layout->columns, error)) {
        return false;
    }
    analyze_columns(layout, sniff, sample, position->first);
    find_start(layout, sniff, sample, position);
    return true;
}

/* Read as delimited text, a Matrix Market banner would pass for a comment, and the size line for a
 * record. */
static bool check_not_matrix(const struct fps_sniff_input *sniff, GError **error)
{
    static const char banner[] = "%%MatrixMarket";
    return g_ascii_strncasecmp(sniff->head.start, banner, strlen(banner)) != 0 ||
           fps_fail(error, FPS_INVALID, "%s:1: this is Matrix Market; set input.format to \"mtx\"",
                    sniff->name);
}

bool fps_layout_detect(struct fps_layout *layout, fps_lines *lines, struct fps_sniff_input *sniff,
                       GError **error)
{
    char **comments = sniff->input->comment;
    layout->dialect.comments = comments != NULL ? (const char *const *)comments : usual_comments;
    if (!fps_layout_peek(lines, layout->dialect.comments, FPS_MAX_TITLES + 1, &sniff->head,
                         error) ||
        !check_not_matrix(sniff, error) || !fps_separator_detect(sniff, &layout->dialect, error))
        return false;
    g_auto(fps_record_sample) sample;
    g_auto(fps_record_sample) comment = {0};
    fps_record_sample_take(&sample, &layout->dialect, &sniff->head);
    if (sample.records.count == 0)
        return true;
    struct fps_header_position position = {0};
    if (has_commented_header(sniff, &sample, &comment))
        position.header = comment.records.at;
    else if (!fps_header_detect(sniff, &sample, &position, error))
        return false;
    return fill_layout(layout, sniff, &sample, &position, error);
}

void fps_layout_clear(struct fps_layout *layout)
{
    g_strfreev(layout->names);
    *layout = (struct fps_layout){0};
}
