/* The separator, titles, header and width of a part. */
#include "common/input/table.h"

#include <inttypes.h>

static const char *const no_comments[] = {NULL};

/* The commonest count of written fields, and the greater in a tie. `share` gets how common it is.
 */
static size_t usual_width(const struct fps_sample *sample, size_t first, double *share)
{
    const struct fps_record *records = sample->records.at;
    size_t width = 0, most = 0, count = sample->records.count;
    for (size_t i = first; i < count; i++) {
        size_t alike = 0;
        for (size_t j = i; j < count; j++)
            alike += records[j].written == records[i].written && records[j].flaw == NULL;
        if (alike > most || (alike == most && records[i].written > width)) {
            most = alike;
            width = records[i].written;
        }
    }
    *share = (double)most / (double)MAX(count - first, 1);
    return width;
}

/* A wrong separator leaves the right one inside the cells. */
static double cell_score(struct fps_field field)
{
    if (fps_field_is_number(field))
        return 4;
    for (size_t i = 0; i < field.size; i++)
        if (strchr("\t,;|\"", field.text[i]) != NULL)
            return 1;
    return 3;
}

static double separator_score(const struct fps_dialect *dialect, const struct fps_block *text)
{
    g_auto(fps_sample) sample;
    fps_sample_take(&sample, dialect, text);
    double share = 0, total = 0, cells = 0;
    if (usual_width(&sample, 0, &share) < 2)
        return 0;
    FPS_EACH (record, sample.records) {
        for (size_t column = 0; column < record->count; column++)
            total += cell_score(record->fields[column]);
        cells += (double)record->count;
    }
    return share * total / cells;
}

static const char *find_separator(struct fps_dialect dialect, const struct fps_block *text)
{
    static const char *const usual[] = {",", "\t", ";", "|", " ", NULL};
    const char *best = usual[0];
    double most = 0;
    for (const char *const *mark = usual; *mark != NULL; mark++) {
        dialect.separator = *mark;
        double score = separator_score(&dialect, text);
        if (score > most) {
            most = score;
            best = *mark;
        }
    }
    return best;
}

static size_t count_titles(const struct fps_sample *sample, size_t width)
{
    size_t titles = 0;
    for (; titles < MIN(sample->records.count - 1, FPS_MOST_TITLES); titles++) {
        const struct fps_record *record = &sample->records.at[titles];
        bool is_alone = record->count == 1 && width > 1 && (width > 2 || record->written == 1);
        if (!is_alone && record->written + 1 >= width)
            break;
    }
    return titles;
}

/* Fields that no record fills are only a separator at the end of each line. */
static size_t filled_width(const fps_table_head *head, size_t written)
{
    size_t width = 0;
    for (size_t i = head->first; i < head->sample.records.count; i++)
        if (head->sample.records.at[i].written == written)
            width = MAX(width, head->sample.records.at[i].count);
    return head->known != NULL && head->known->columns.count == written ? written : width;
}

static void take_names(fps_table_head *head, const struct fps_record *header, size_t written)
{
    struct fps_layout *layout = &head->layout;
    size_t filled = filled_width(head, written);
    /* R names no column for the names of its rows. */
    size_t shift = header->written + 1 == written && filled == written;
    layout->width = header->written == written ? MAX(header->count, filled) : header->count + shift;
    layout->names = g_new0(char *, header->count + 1);
    for (size_t i = 0; i < header->count; i++)
        layout->names[i] = g_strndup(header->fields[i].text, header->fields[i].size);
    head->names = g_new0(char *, layout->width + 1);
    for (size_t i = 0; i < layout->width; i++)
        head->names[i] =
            g_strdup(i >= shift && i - shift < header->count ? layout->names[i - shift] : "");
}

/* NumPy writes the header as a comment. */
static bool take_commented_names(fps_table_head *head, size_t written)
{
    const char *text = head->sample.top_comment, *separator = head->layout.dialect.separator;
    if (text == NULL || head->input->header == FPS_HEADER_ABSENT)
        return false;
    g_auto(fps_sample) comment;
    fps_sample_take(&comment, &(struct fps_dialect){separator, no_comments},
                    &(struct fps_block){text, strchr(text, '\n') + 1, 1});
    const struct fps_record *header = comment.records.at;
    if (comment.records.count == 0 || header->written != written || header->flaw != NULL ||
        fps_table_has_names(head, head->sample.records.at))
        return false;
    for (size_t i = 0; i < header->count; i++)
        if (fps_field_is_number(header->fields[i]))
            return false;
    bool is_prose =
        *separator == ' ' || written < 3 || fps_table_contents(head, 0, written - 1).numbers == 0;
    for (size_t i = 0; i < written; i++)
        is_prose |=
            fps_table_contents(head, 0, i).words == 1 && fps_table_contents(head, 1, i).numbers > 0;
    if (is_prose && !fps_table_has_names(head, header))
        return false;
    take_names(head, header, written);
    return true;
}

static bool find_header(fps_table_head *head, const char *name, GError **error)
{
    double share = 0;
    size_t count = head->sample.records.count;
    size_t written = usual_width(&head->sample, count > 1, &share);
    size_t titles = count_titles(&head->sample, written);
    const struct fps_record *top = &head->sample.records.at[titles];
    bool is_header = false;
    if (take_commented_names(head, written))
        return true;
    if (!fps_table_is_header(head, titles, &is_header, error))
        return fps_fail_within(error, "%s:%" PRIu64 ": ", name, top->line);
    if (is_header) {
        head->first = titles + 1;
        head->layout.title_count = titles;
        take_names(head, top, written);
    } else {
        head->layout.width = filled_width(head, usual_width(&head->sample, 0, &share));
    }
    return true;
}

static void find_start(fps_table_head *head, const struct fps_block *text)
{
    struct fps_layout *layout = &head->layout;
    layout->start = head->sample.records.at->start;
    layout->comment_count = head->sample.top_comment_count;
    if (head->first == 0)
        return;
    g_auto(fps_cursor) cursor;
    fps_cursor_start(&cursor, &layout->dialect, text);
    for (size_t i = 0; i < head->first; i++)
        fps_cursor_next(&cursor);
    layout->start = cursor.at;
    layout->comment_count = cursor.comment_count;
}

static void study_records(fps_table_head *head, const struct fps_block *text)
{
    struct fps_layout *layout = &head->layout;
    layout->most_fields = layout->width;
    for (size_t column = 0;
         *layout->dialect.separator != ',' && !layout->decimal_comma && column < layout->width;
         column++)
        layout->decimal_comma =
            fps_sample_count(&head->sample, head->first, column, fps_field_has_decimal_comma) > 0;
    /* Where a line can start with a word, "#ff0000" is one. */
    struct fps_contents first = fps_table_contents(head, head->first, 0);
    if (head->input->comment != NULL || first.numbers > first.words)
        return;
    layout->dialect.comments = no_comments;
    uint64_t line = text->line;
    for (const char *at = text->start; at < layout->start; at++)
        line += *at == '\n';
    fps_sample_clear(&head->sample);
    fps_sample_take(&head->sample, &layout->dialect,
                    &(struct fps_block){layout->start, text->end, line});
    head->first = 0;
}

bool fps_table_head_read(fps_table_head *head, fps_lines *lines, const char *name, GError **error)
{
    struct fps_layout *layout = &head->layout;
    struct fps_block text = {0};
    *layout = fps_numbers_layout(head->input);
    if (!fps_layout_peek(lines, layout->dialect.comments, &text, error))
        return false;
    if (head->input->separator == NULL)
        layout->dialect.separator = find_separator(layout->dialect, &text);
    fps_sample_take(&head->sample, &layout->dialect, &text);
    if (head->sample.records.count == 0)
        return true;
    if (!find_header(head, name, error))
        return false;
    find_start(head, &text);
    study_records(head, &text);
    return true;
}

void fps_table_head_clear(fps_table_head *head)
{
    fps_layout_clear(&head->layout);
    fps_sample_clear(&head->sample);
    g_clear_pointer(&head->names, g_strfreev);
}
