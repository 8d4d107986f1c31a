#include "common/input/layout.h"

static const char *const usual_comments[] = {"#", "%", NULL};
static const char *const no_comments[] = {NULL};

/* Reads until the head holds more records than there can be titles, however long the comments. */
static bool peek_records(fps_lines *lines, const char *const *comments, struct fps_block *head,
                         GError **error)
{
    for (bool whole = false; !whole;) {
        if (!fps_lines_peek(lines, head, &whole, error))
            return false;
        g_auto(fps_sample) sample;
        fps_sample_take(&sample, &(struct fps_dialect){"\t", comments}, head);
        if (sample.records.count > FPS_MOST_TITLES ||
            (sample.records.count > 0 && head->end - head->start > 1 << 22))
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
static bool has_commented_header(const struct fps_evidence *evidence,
                                 const struct fps_sample *sample, struct fps_sample *comment)
{
    const struct fps_shape *shape = evidence->shape;
    if (sample->top_comment == NULL || evidence->input->header == FPS_HEADER_ABSENT ||
        fps_shape_named(shape, sample->records.at, FPS_NAMED) > 0)
        return false;
    struct fps_block line = {sample->top_comment, strchr(sample->top_comment, '\n') + 1, 1};
    fps_sample_take(comment, &(struct fps_dialect){sample->cursor.dialect.separator, no_comments},
                    &line);
    if (comment->records.count == 0)
        return false;
    comment->records.at->line = sample->records.at->line - 1;
    return comment->records.at->count == fps_sample_width(sample, 0) &&
           fps_shape_named(shape, comment->records.at, FPS_NAMED) == fps_shape_id_count(shape);
}

static bool has_decimal_comma(struct fps_field field)
{
    double value = 0;
    return memchr(field.text, ',', field.size) != NULL && fps_field_real(field, ',', &value) &&
           !fps_field_may_be_grouped(field, ',');
}

/* Sets what follows from the contents of the roles' columns. */
static void study_columns(struct fps_layout *layout, const struct fps_evidence *evidence,
                          const struct fps_sample *sample, size_t first)
{
    const struct fps_shape *shape = evidence->shape;
    bool word_ids = false, numbers = false, placed = false;
    size_t needed = 0;
    for (size_t role = 0; role < shape->role_count; role++) {
        size_t column = layout->columns[role];
        size_t integers = fps_sample_count(sample, first, column, fps_field_is_integer);
        needed = MAX(needed, column + 1);
        placed |= shape->roles[role].asked.number != 0;
        numbers |= shape->roles[role].is_number;
        if (shape->roles[role].is_number)
            layout->decimal_comma |= fps_sample_count(sample, first, column, has_decimal_comma) > 0;
        else if (role == 0 || !shape->ragged)
            word_ids |= 2 * integers < sample->records.count - first;
    }
    char separator = layout->dialect.separator[0];
    /* An unquoted separator inside an id or a number would shift the fields unnoticed. */
    bool can_shift = separator != '\t' && (word_ids || (numbers && separator == ','));
    size_t named = layout->names != NULL ? g_strv_length(layout->names) : 0;
    layout->most_fields = SIZE_MAX;
    if (can_shift && !shape->ragged && !placed && (named > 0 || layout->width <= needed))
        layout->most_fields = MAX(MAX(named, layout->width), needed);

    bool is_csv = separator != ' ' && (separator != '\t' || word_ids);
    if (is_csv && named > 0 && first > 0 && evidence->input->comment == NULL)
        layout->dialect.comments = no_comments;
}

/* A file that was cut into parts has its header in the first of them only. */
static bool continues_earlier(const struct fps_layout *layout, const struct fps_evidence *evidence)
{
    const struct fps_layout *earlier = evidence->earlier;
    return earlier != NULL && earlier->names != NULL && layout->names == NULL &&
           (evidence->shape->ragged || layout->width == earlier->width ||
            layout->width == g_strv_length(earlier->names));
}

static bool settle(struct fps_layout *layout, const struct fps_evidence *evidence,
                   const struct fps_sample *sample, const struct fps_heading *heading,
                   GError **error)
{
    layout->width = fps_sample_width(sample, heading->first);
    if (heading->header != NULL)
        layout->names = copy_names(heading->header);
    if (continues_earlier(layout, evidence)) {
        layout->names = g_strdupv(evidence->earlier->names);
        layout->dialect.comments = evidence->earlier->dialect.comments;
        memcpy(layout->columns, evidence->earlier->columns, sizeof layout->columns);
    } else if (evidence->shape->ragged) {
        for (size_t role = 0; role < FPS_MOST_ROLES; role++)
            layout->columns[role] = role;
    } else if (!fps_columns_assign(evidence, sample, heading, layout->columns, error)) {
        return false;
    }
    study_columns(layout, evidence, sample, heading->first);

    layout->start = evidence->head.start;
    if (heading->first > 0) {
        const struct fps_record *last = &sample->records.at[heading->first - 1];
        fps_cursor cursor;
        fps_cursor_start(&cursor, &sample->cursor.dialect, &evidence->head);
        while (fps_cursor_next(&cursor) && cursor.record.start != last->start)
            layout->title_count++;
        layout->title_count += heading->header == NULL;
        layout->comment_count = cursor.comment_count;
        layout->start = cursor.at;
        fps_cursor_clear(&cursor);
    }
    return true;
}

bool fps_layout_detect(struct fps_layout *layout, fps_lines *lines, struct fps_evidence *evidence,
                       GError **error)
{
    char **comments = evidence->input->comment;
    layout->dialect.comments = comments != NULL ? (const char *const *)comments : usual_comments;
    if (!peek_records(lines, layout->dialect.comments, &evidence->head, error) ||
        !fps_separator_detect(evidence, &layout->dialect, error))
        return false;
    g_auto(fps_sample) sample;
    g_auto(fps_sample) comment = {0};
    fps_sample_take(&sample, &layout->dialect, &evidence->head);
    if (sample.records.count == 0)
        return true;
    struct fps_heading heading = {0};
    if (has_commented_header(evidence, &sample, &comment))
        heading.header = comment.records.at;
    else if (!fps_heading_detect(evidence, &sample, &heading, error))
        return false;
    return settle(layout, evidence, &sample, &heading, error);
}

void fps_layout_clear(struct fps_layout *layout)
{
    g_strfreev(layout->names);
    *layout = (struct fps_layout){0};
}
