/* Finds the titles, header and width of a CSV file. */
#include "common/input/formats/csv/head.h"

#include <inttypes.h>

static const char *const no_comments[] = {NULL};
static const char *const spaced_comments[] = {"# ", "% ", NULL};

static size_t count_titles(const struct fps_record_sample *sample, size_t width)
{
    size_t titles = 0, filled = fps_record_sample_width(sample, 0);
    for (; titles < MIN(sample->records.count - 1, FPS_MAX_TITLES); titles++) {
        const struct fps_record *record = &sample->records.at[titles];
        bool is_alone = record->count == 1 && width > 1 && (width > 2 || record->written == 1);
        bool is_sparse = filled > 3 && 2 * record->count <= filled;
        if (!is_alone && !is_sparse && record->written + 1 >= width)
            break;
    }
    return titles;
}

/* Fields that no record fills are only a separator at the end of each line. */
static size_t filled_width(const fps_csv_head *head, size_t written)
{
    size_t width = 0;
    for (size_t i = head->first; i < head->sample.records.count; i++)
        if (head->sample.records.at[i].written == written)
            width = MAX(width, head->sample.records.at[i].count);
    return width;
}

static void take_names(fps_csv_head *head, const struct fps_record *header, size_t written)
{
    struct fps_layout *layout = &head->layout;
    size_t filled = filled_width(head, written);
    /* R names no column for the names of its rows. */
    size_t shift = header->written + 1 == written && filled == written &&
                   fps_csv_is_distinct(head, head->first, 0);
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
static bool take_commented_names(fps_csv_head *head, size_t written)
{
    const char *text = head->sample.top_comment, *separator = head->layout.dialect.separator;
    if (text == NULL || head->input->header == FPS_HEADER_ABSENT)
        return false;
    g_auto(fps_record_sample) comment;
    fps_record_sample_take(&comment, &(struct fps_dialect){separator, .comments = no_comments},
                           &(struct fps_text_block){text, strchr(text, '\n') + 1, 1});
    const struct fps_record *header = comment.records.at;
    if (comment.records.count == 0 || header->written != written || header->error != NULL ||
        fps_csv_has_names(head, head->sample.records.at))
        return false;
    for (size_t i = 0; i < header->count; i++)
        if (fps_field_is_number(header->fields[i]))
            return false;
    bool is_prose = *separator == ' ' || written < 3 ||
                    fps_csv_column_stats_of(head, 0, written - 1).numbers == 0;
    for (size_t i = 0; i < written; i++)
        is_prose |= fps_csv_column_stats_of(head, 0, i).words == 1 &&
                    fps_csv_column_stats_of(head, 1, i).numbers > 0;
    if (is_prose && !fps_csv_has_names(head, header))
        return false;
    take_names(head, header, written);
    return true;
}

static bool find_header(fps_csv_head *head, GError **error)
{
    double share = 0;
    size_t count = head->sample.records.count;
    size_t written = fps_csv_usual_width(&head->sample, count > 1, &share);
    size_t titles = count_titles(&head->sample, written);
    const struct fps_record *top = &head->sample.records.at[titles];
    bool is_header = false;
    head->line = top->line;
    if (take_commented_names(head, written))
        return true;
    if (!fps_csv_is_header(head, titles, &is_header, error))
        return false;
    if (is_header) {
        head->first = titles + 1;
        head->layout.title_count = titles;
        take_names(head, top, written);
    } else {
        written = fps_csv_usual_width(&head->sample, 0, &share);
        bool is_known = head->known != NULL && head->known->columns.count == written;
        head->layout.width = is_known ? written : filled_width(head, written);
        head->line = head->sample.records.at->line;
    }
    return true;
}

static void find_start(fps_csv_head *head, const struct fps_text_block *text)
{
    struct fps_layout *layout = &head->layout;
    layout->start = head->sample.records.at->start;
    layout->comment_count = head->sample.top_comment_count;
    if (head->first == 0)
        return;
    g_auto(fps_tokenizer) tokenizer;
    fps_tokenizer_start(&tokenizer, &layout->dialect, text);
    for (size_t i = 0; i < head->first; i++)
        fps_tokenizer_next(&tokenizer);
    layout->start = tokenizer.at;
    layout->comment_count = tokenizer.comment_count;
}

static void analyze_records(fps_csv_head *head, const struct fps_text_block *text)
{
    struct fps_layout *layout = &head->layout;
    layout->max_fields = layout->width;
    for (size_t column = 0;
         *layout->dialect.separator != ',' && !layout->decimal_comma && column < layout->width;
         column++)
        layout->decimal_comma = fps_record_sample_count(&head->sample, head->first, column,
                                                        fps_field_has_decimal_comma) > 0;
    /* Where a line can start with a word, "#ff0000" is data and not a comment. Among numbers, so is
     * Excel's "#N/A". */
    struct fps_csv_column_stats first = fps_csv_column_stats_of(head, head->first, 0);
    bool is_numeric = first.numbers > first.words;
    if (head->input->comment != NULL || (is_numeric && *layout->dialect.separator == ' '))
        return;
    layout->dialect.comments = is_numeric ? spaced_comments : no_comments;
    uint64_t line = text->line;
    for (const char *at = text->start; at < layout->start; at++)
        line += *at == '\n';
    fps_record_sample_clear(&head->sample);
    fps_record_sample_take(&head->sample, &layout->dialect,
                           &(struct fps_text_block){layout->start, text->end, line});
    head->first = 0;
}

bool fps_csv_head_read(fps_csv_head *head, fps_lines *lines, GError **error)
{
    struct fps_layout *layout = &head->layout;
    struct fps_text_block text = {0};
    *layout = fps_numbers_layout(head->input);
    if (!fps_layout_peek(lines, layout->dialect.comments, FPS_SAMPLE_RECORDS, &text, error))
        return false;
    layout->dialect.separator = fps_csv_separator(head, &text);
    fps_record_sample_take(&head->sample, &layout->dialect, &text);
    if (head->sample.records.count == 0)
        return true;
    if (!find_header(head, error))
        return fps_csv_fail_at(head, error);
    find_start(head, &text);
    analyze_records(head, &text);
    return true;
}

bool fps_csv_fail_at(const fps_csv_head *head, GError **error)
{
    bool is_sent = head->is_private && error != NULL && fps_error_status(*error) == FPS_CONFLICT;
    return !is_sent && fps_fail_within(error, "%s:%" PRIu64 ": ", head->name, head->line);
}

char *fps_csv_column_name(const fps_csv_head *head, size_t column)
{
    if (head->names == NULL)
        return g_strdup_printf("%zu", column + 1);
    return *head->names[column] != '\0' ? g_strdup(head->names[column])
                                        : g_strdup_printf("column %zu", column + 1);
}

void fps_csv_head_clear(fps_csv_head *head)
{
    fps_layout_clear(&head->layout);
    fps_record_sample_clear(&head->sample);
    g_clear_pointer(&head->names, g_strfreev);
}
