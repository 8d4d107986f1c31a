#include "common/input/reader/reader_private.h"

#include "common/base/text.h"

#include <inttypes.h>

enum {
    MAX_LAYOUT_NOTES = 16
};

fps_reader *fps_reader_new(const fps_source *source, struct fps_plan *plan)
{
    fps_reader *reader = g_new(fps_reader, 1);
    *reader = (fps_reader){.source = source, .plan = plan};
    g_mutex_init(&reader->lock);
    size_t file_count = fps_source_file_count(source);
    if (file_count > 1)
        fps_reader_note(reader, "%zu parts", file_count);
    return reader;
}

void fps_reader_free(fps_reader *reader)
{
    g_clear_pointer(&reader->lines, fps_lines_free);
    fps_known_columns_clear(&reader->earlier);
    g_mutex_clear(&reader->lock);
    g_free(reader->counters.first_error);
    g_free(reader);
}

G_GNUC_PRINTF(3, 0)
static void add_note(fps_reader *reader, bool is_decision, const char *format, va_list args)
{
    g_autofree char *text = g_strdup_vprintf(format, args);
    FPS_EACH (note, reader->plan->notes)
        if (strcmp(note->text, text) == 0)
            return;
    if (reader->note_count++ < MAX_LAYOUT_NOTES)
        (is_decision ? fps_plan_add_decision : fps_plan_add_note)(reader->plan, "%s", text);
}

void fps_reader_note(fps_reader *reader, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_note(reader, false, format, args);
    va_end(args);
}

void fps_reader_decide(fps_reader *reader, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_note(reader, true, format, args);
    va_end(args);
}

fps_lines *fps_reader_open(fps_reader *reader, size_t file, GError **error)
{
    g_clear_pointer(&reader->lines, fps_lines_free);
    reader->file = file;
    reader->lines = fps_lines_open(fps_source_file_at(reader->source, file), error);
    if (reader->lines != NULL && fps_lines_compression(reader->lines) != NULL)
        fps_reader_note(reader, "compressed with %s", fps_lines_compression(reader->lines));
    return reader->lines;
}

static void note_head(fps_reader *reader, const fps_head *head)
{
    g_autofree char *separator = fps_separator_name(head->layout.dialect.separator);
    if (head->keys != NULL)
        fps_reader_note(reader, "a JSON object on each line");
    else if (head->width > 1 && !head->spec->is_verbatim)
        fps_reader_note(reader, "fields separated by %s%s", separator,
                        head->layout.decimal == FPS_DECIMAL_COMMA ? ", with decimal commas" : "");
    if (head->title_count > 0)
        fps_reader_decide(reader, "%" PRIu64 " title line%s skipped", head->title_count,
                          fps_plural(head->title_count));
}

bool fps_reader_open_head(fps_reader *reader, size_t file, fps_head *head, GError **error)
{
    fps_known_columns *earlier = &reader->earlier;
    head->name = fps_reader_file_name(reader, file);
    head->input = fps_source_input(reader->source);
    if (head->known == NULL && earlier->width > 0)
        head->known = earlier;
    if (fps_reader_open(reader, file, error) == NULL || !fps_head_read(head, reader->lines, error))
        return false;
    if (head->layout.start == NULL)
        return true;
    note_head(reader, head);
    if (head->names != NULL)
        fps_known_columns_clear(earlier);
    for (size_t column = 0; head->names != NULL && column < head->width; column++)
        fps_known_columns_add(earlier, head->names[column]);
    earlier->width = head->width;
    earlier->separator = head->layout.dialect.separator;
    return true;
}

size_t fps_reader_file_count(const fps_reader *reader)
{
    return fps_source_file_count(reader->source);
}

size_t fps_reader_file_index(const fps_reader *reader)
{
    return reader->file;
}

static void note_count(struct fps_plan *plan, uint64_t count, const char *what)
{
    if (count > 0)
        fps_plan_add_decision(plan, "%" PRIu64 " %s%s skipped", count, what, fps_plural(count));
}

bool fps_reader_finish(fps_reader *reader, GError **error)
{
    const struct fps_record_counts *counters = &reader->counters;
    struct fps_plan *plan = reader->plan;
    size_t file_count = fps_source_file_count(reader->source);
    fps_skip_log_finish(fps_source_skips(reader->source));
    if (counters->read == 0 && counters->skipped > 0)
        return fps_fail(error, FPS_INVALID, "%s:%" PRIu64 ": %s; no record is good",
                        fps_reader_file_name(reader, reader->error_file), counters->error_line,
                        counters->first_error);
    if (counters->read == 0)
        return fps_fail(error, FPS_INVALID, "%s: no records%s", fps_reader_file_name(reader, 0),
                        file_count > 1 ? " in this or any other part" : "");
    plan->records_read = counters->read;
    plan->records_skipped = counters->skipped;
    if (reader->note_count > MAX_LAYOUT_NOTES)
        fps_plan_add_note(plan, "the parts differ in further ways");
    note_count(plan, counters->blanks, "blank line");
    note_count(plan, counters->empty_rows, "empty row");
    note_count(plan, counters->comments, "comment line");
    note_count(plan, counters->headers, "repeated header");
    note_count(plan, counters->skipped, "bad record");
    if (counters->skipped > 0) {
        g_autofree char *where = g_strdup_printf(" of part %zu", reader->error_file + 1);
        fps_plan_add_note(plan, "the first bad record is on line %" PRIu64 "%s: %s",
                          counters->error_line, file_count > 1 ? where : "", counters->first_error);
    }
    return true;
}
