#include "common/input/text/reader.h"

#include "common/base/text.h"

#include <inttypes.h>

enum {
    MAX_LAYOUT_NOTES = 12
};

struct tally {
    uint64_t read, skipped, comments, headers;
    char *first_flaw; /* of the skipped records */
    uint64_t flaw_line;
};

struct fps_reader {
    const fps_source *source;
    struct fps_plan *plan;
    size_t note_count;
    size_t file;
    fps_lines *lines;
    GMutex lock; /* guards the rest */
    struct tally tally;
    size_t flaw_part;
};

fps_reader *fps_reader_new(const fps_source *source, struct fps_plan *plan)
{
    fps_reader *reader = g_new(fps_reader, 1);
    *reader = (fps_reader){.source = source, .plan = plan};
    g_mutex_init(&reader->lock);
    size_t parts = fps_source_file_count(source);
    if (parts > 1)
        fps_reader_note(reader, "%zu parts", parts);
    return reader;
}

void fps_reader_free(fps_reader *reader)
{
    g_clear_pointer(&reader->lines, fps_lines_free);
    g_mutex_clear(&reader->lock);
    g_free(reader->tally.first_flaw);
    g_free(reader);
}

void fps_reader_note(fps_reader *reader, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    FPS_EACH (note, reader->plan->notes)
        if (strcmp(note->text, text) == 0)
            return;
    if (reader->note_count++ < MAX_LAYOUT_NOTES)
        fps_plan_add_note(reader->plan, "%s", text);
}

static const char *part_name(const fps_reader *reader, size_t part)
{
    return fps_source_file_at(reader->source, part)->name;
}

fps_lines *fps_reader_open(fps_reader *reader, size_t part, GError **error)
{
    g_clear_pointer(&reader->lines, fps_lines_free);
    reader->file = part;
    reader->lines = fps_lines_open(fps_source_file_at(reader->source, part), error);
    if (reader->lines != NULL && fps_lines_compression(reader->lines) != NULL)
        fps_reader_note(reader, "compressed with %s", fps_lines_compression(reader->lines));
    return reader->lines;
}

size_t fps_reader_file_index(const fps_reader *reader)
{
    return reader->file;
}

struct pass {
    fps_reader *reader;
    const struct fps_layout *layout;
    const struct fps_record_handler *taker;
};

static const char *cut_block(void *context, const struct fps_text_block *block)
{
    return fps_dialect_last_record_end(&((const struct pass *)context)->layout->dialect, block);
}

static bool fail_malformed(const struct fps_layout *layout, const struct fps_record *record,
                           GError **error)
{
    if (record->error != NULL)
        return fps_fail(error, FPS_INVALID, "\"%s\" %s (column %zu)",
                        fps_field_excerpt(record->fields[record->count - 1]).text, record->error,
                        record->count);
    return fps_fail(error, FPS_INVALID,
                    "\"%s\" makes more than the %zu fields of other lines; quote a field that "
                    "holds the separator, or give input.columns as numbers",
                    fps_field_excerpt(record->fields[layout->max_fields]).text, layout->max_fields);
}

/* Counts a bad record if such are skipped. Takes `problem`. */
static bool tolerate(const fps_reader *reader, struct tally *tally, uint64_t line, GError *problem,
                     GError **error)
{
    bool bad_record = fps_error_status(problem) == FPS_INVALID;
    if (bad_record && g_strcmp0(fps_source_input(reader->source)->on_error, "skip") == 0) {
        if (tally->skipped++ == 0) {
            tally->first_flaw = g_strdup(problem->message);
            tally->flaw_line = line;
        }
        g_error_free(problem);
        return true;
    }
    if (bad_record)
        g_prefix_error(&problem, "%s:%" PRIu64 ": ", part_name(reader, reader->file), line);
    g_propagate_error(error, problem);
    return false;
}

static void add_tally(fps_reader *reader, struct tally *block)
{
    struct tally *total = &reader->tally;
    g_mutex_lock(&reader->lock);
    bool earlier = reader->flaw_part == reader->file && block->flaw_line < total->flaw_line;
    if (block->first_flaw != NULL && (total->first_flaw == NULL || earlier)) {
        g_free(total->first_flaw);
        total->first_flaw = g_steal_pointer(&block->first_flaw);
        total->flaw_line = block->flaw_line;
        reader->flaw_part = reader->file;
    }
    total->read += block->read;
    total->skipped += block->skipped;
    total->comments += block->comments;
    total->headers += block->headers;
    g_mutex_unlock(&reader->lock);
    g_free(block->first_flaw);
}

static uint64_t skim(const struct pass *pass, void *state, fps_tokenizer *cursor)
{
    struct fps_text_block text = {cursor->at, cursor->end, cursor->line};
    pass->taker->fast_path(state, pass->layout, &text);
    uint64_t taken = text.line - cursor->line;
    cursor->at = text.start;
    cursor->line = text.line;
    return taken;
}

static bool parse_block(void *context, const struct fps_text_block *block, unsigned thread,
                        GError **error)
{
    const struct pass *pass = context;
    const struct fps_layout *layout = pass->layout;
    void *state = pass->taker->states[thread];
    size_t name_bytes = layout->names != NULL ? strlen(layout->names[0]) : SIZE_MAX;

    struct tally tally = {0};
    g_auto(fps_tokenizer) cursor;
    fps_tokenizer_start(&cursor, &layout->dialect, block);
    const struct fps_record *record = &cursor.record;
    bool ok = true;
    while (ok) {
        if (pass->taker->fast_path != NULL && layout->is_plain)
            tally.read += skim(pass, state, &cursor);
        if (!fps_tokenizer_next(&cursor))
            break;
        GError *problem = NULL;
        if (record->fields[0].size == name_bytes && fps_layout_is_header(layout, record))
            tally.headers++;
        else if (record->error != NULL || record->count > layout->max_fields)
            fail_malformed(layout, record, &problem);
        else if (pass->taker->on_record(state, layout, record, &problem))
            tally.read++;
        if (problem != NULL)
            ok = tolerate(pass->reader, &tally, record->line, problem, error);
    }
    pass->taker->end_block(state);
    tally.comments = cursor.comment_count;
    add_tally(pass->reader, &tally);
    return ok;
}

bool fps_reader_read_rest(fps_reader *reader, const struct fps_layout *layout,
                          const struct fps_record_handler *handler, uint64_t *count, GError **error)
{
    struct tally *tally = &reader->tally;
    uint64_t before = tally->read + tally->skipped;
    struct pass pass = {reader, layout, handler};
    tally->comments += layout->comment_count;
    fps_lines_skip(reader->lines, layout->start);
    bool ok =
        fps_lines_parse(reader->lines, fps_source_resources(reader->source)->threads,
                        &(struct fps_text_block_handler){cut_block, parse_block, &pass}, error);
    *count = tally->read + tally->skipped - before;
    return ok;
}

static void note_layout(fps_reader *reader, const struct fps_layout *layout,
                        const struct fps_format_spec *shape)
{
    g_autofree char *separator = fps_separator_name(layout->dialect.separator);
    fps_reader_note(reader, "fields separated by %s%s", separator,
                    layout->decimal_comma ? ", with decimal commas" : "");
    if (layout->title_count > 0)
        fps_reader_note(reader, "%" PRIu64 " title line%s skipped", layout->title_count,
                        fps_plural(layout->title_count));
    g_autoptr(GString) text = g_string_new(layout->names != NULL ? "a header" : "no header");
    size_t used = shape->role_count;
    for (size_t role = 0; !shape->ragged && role < shape->role_count; role++) {
        size_t column = layout->columns[role];
        if (column == FPS_NO_COLUMN) {
            g_string_append_printf(text, ", no %s", shape->roles[role].key);
            used--;
            continue;
        }
        g_string_append_printf(text, "%s %s in column %zu", role == 0 ? ":" : ",",
                               shape->roles[role].key, column + 1);
        if (layout->names != NULL && column < g_strv_length(layout->names)) {
            struct fps_field name = {layout->names[column], strlen(layout->names[column])};
            g_string_append_printf(text, " (\"%s\")", fps_field_excerpt(name).text);
        }
    }
    fps_reader_note(reader, "%s", text->str);
    if (!shape->ragged && layout->width > used)
        fps_reader_note(reader, "%zu other column%s ignored", layout->width - used,
                        fps_plural(layout->width - used));
}

/* Replaces `earlier` with this part's layout if it has one. */
static bool read_part(fps_reader *reader, const struct fps_format_spec *shape,
                      const struct fps_record_handler *handler, struct fps_layout *earlier,
                      GError **error)
{
    struct fps_sniff_input sniff = {.name = part_name(reader, reader->file),
                                    .input = fps_source_input(reader->source),
                                    .spec = shape,
                                    .earlier = earlier->start != NULL ? earlier : NULL};
    struct fps_layout layout = {0};
    bool ok = fps_layout_detect(&layout, reader->lines, &sniff, error);
    if (!ok || layout.start == NULL) {
        fps_layout_clear(&layout);
        return ok;
    }
    fps_layout_clear(earlier);
    *earlier = layout;
    note_layout(reader, &layout, shape);
    uint64_t count = 0;
    return fps_reader_read_rest(reader, &layout, handler, &count, error);
}

bool fps_reader_read_all(fps_reader *reader, const struct fps_format_spec *shape,
                         const struct fps_record_handler *handler, GError **error)
{
    struct fps_layout earlier = {0};
    bool ok = true;
    for (size_t part = 0; ok && part < fps_source_file_count(reader->source); part++)
        ok = fps_reader_open(reader, part, error) != NULL &&
             read_part(reader, shape, handler, &earlier, error);
    fps_layout_clear(&earlier);
    return ok;
}

static void note_count(struct fps_plan *plan, uint64_t count, const char *what)
{
    if (count > 0)
        fps_plan_add_note(plan, "%" PRIu64 " %s%s skipped", count, what, fps_plural(count));
}

bool fps_reader_finish(fps_reader *reader, GError **error)
{
    const struct tally *tally = &reader->tally;
    struct fps_plan *plan = reader->plan;
    size_t parts = fps_source_file_count(reader->source);
    if (tally->read == 0 && tally->skipped > 0)
        return fps_fail(error, FPS_INVALID, "%s:%" PRIu64 ": %s; no record is good",
                        part_name(reader, reader->flaw_part), tally->flaw_line, tally->first_flaw);
    if (tally->read == 0)
        return fps_fail(error, FPS_INVALID, "%s: no records%s", part_name(reader, 0),
                        parts > 1 ? " in this or any other part" : "");
    plan->records_read = tally->read;
    plan->records_skipped = tally->skipped;
    if (reader->note_count > MAX_LAYOUT_NOTES)
        fps_plan_add_note(plan, "the parts differ in further ways");
    note_count(plan, tally->comments, "comment line");
    note_count(plan, tally->headers, "repeated header");
    note_count(plan, tally->skipped, "bad record");
    if (tally->skipped > 0) {
        g_autofree char *part = g_strdup_printf(" of part %zu", reader->flaw_part + 1);
        fps_plan_add_note(plan, "the first bad record is on line %" PRIu64 "%s: %s",
                          tally->flaw_line, parts > 1 ? part : "", tally->first_flaw);
    }
    return true;
}
