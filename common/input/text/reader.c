#include "common/input/text/reader.h"

#include "common/base/text.h"

#include <inttypes.h>

enum {
    MAX_LAYOUT_NOTES = 12
};

struct counters {
    uint64_t read, skipped, comments, headers, blanks;
    char *first_error; /* of the skipped records */
    uint64_t error_line;
};

struct fps_reader {
    const fps_source *source;
    struct fps_plan *plan;
    size_t note_count;
    size_t file;
    fps_lines *lines;
    GMutex lock; /* guards the rest */
    struct counters counters;
    size_t error_file;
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
    g_mutex_clear(&reader->lock);
    g_free(reader->counters.first_error);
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

static const char *file_name(const fps_reader *reader, size_t file)
{
    return fps_source_file_at(reader->source, file)->name;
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

size_t fps_reader_file_index(const fps_reader *reader)
{
    return reader->file;
}

struct pass {
    fps_reader *reader;
    const struct fps_layout *layout;
    const struct fps_record_handler *handler;
};

static const char *find_block_end(void *context, const struct fps_text_block *block)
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

/* Counts a bad record if input.on_error is "skip", and otherwise fails. Takes `record_error`. */
static bool handle_record_error(const fps_reader *reader, struct counters *counters, uint64_t line,
                                GError *record_error, GError **error)
{
    bool bad_record = fps_error_status(record_error) == FPS_INVALID;
    if (bad_record && g_strcmp0(fps_source_input(reader->source)->on_error, "skip") == 0) {
        if (counters->skipped++ == 0) {
            counters->first_error = g_strdup(record_error->message);
            counters->error_line = line;
        }
        g_error_free(record_error);
        return true;
    }
    if (bad_record)
        g_prefix_error(&record_error, "%s:%" PRIu64 ": ", file_name(reader, reader->file), line);
    g_propagate_error(error, record_error);
    return false;
}

static void add_counters(fps_reader *reader, struct counters *block)
{
    struct counters *total = &reader->counters;
    g_mutex_lock(&reader->lock);
    bool earlier = reader->error_file == reader->file && block->error_line < total->error_line;
    if (block->first_error != NULL && (total->first_error == NULL || earlier)) {
        g_free(total->first_error);
        total->first_error = g_steal_pointer(&block->first_error);
        total->error_line = block->error_line;
        reader->error_file = reader->file;
    }
    total->read += block->read;
    total->skipped += block->skipped;
    total->comments += block->comments;
    total->headers += block->headers;
    total->blanks += block->blanks;
    g_mutex_unlock(&reader->lock);
    g_free(block->first_error);
}

static uint64_t run_fast_path(const struct pass *pass, void *state, fps_tokenizer *tokenizer)
{
    struct fps_text_block text = {tokenizer->at, tokenizer->end, tokenizer->line};
    pass->handler->fast_path(state, pass->layout, &text);
    uint64_t taken = text.line - tokenizer->line;
    tokenizer->at = text.start;
    tokenizer->line = text.line;
    return taken;
}

static bool parse_block(void *context, const struct fps_text_block *block, unsigned thread,
                        GError **error)
{
    const struct pass *pass = context;
    const struct fps_layout *layout = pass->layout;
    void *state = pass->handler->states[thread];
    size_t name_bytes = layout->names != NULL ? strlen(layout->names[0]) : SIZE_MAX;

    struct counters counters = {0};
    struct fps_skip_block skips = {pass->reader->file, .line = block->line};
    g_auto(fps_tokenizer) tokenizer;
    fps_tokenizer_start(&tokenizer, &layout->dialect, block);
    const struct fps_record *record = &tokenizer.record;
    bool ok = true;
    while (ok) {
        if (pass->handler->fast_path != NULL && layout->is_plain)
            counters.read += run_fast_path(pass, state, &tokenizer);
        if (!fps_tokenizer_next(&tokenizer))
            break;
        GError *record_error = NULL;
        if (record->fields[0].size == name_bytes && fps_layout_is_header(layout, record))
            counters.headers++;
        else if (record->error != NULL || record->count > layout->max_fields)
            fail_malformed(layout, record, &record_error);
        else if (pass->handler->on_record(state, layout, record, &record_error))
            counters.read++;
        if (record_error != NULL) {
            *fps_list_add(skips.skips) = counters.read;
            ok = handle_record_error(pass->reader, &counters, record->line, record_error, error);
        }
    }
    pass->handler->end_block(state);
    counters.comments = tokenizer.comment_count;
    counters.blanks = tokenizer.blank_count;
    skips.kept = counters.read;
    fps_skip_log_add(fps_source_skips(pass->reader->source), skips);
    add_counters(pass->reader, &counters);
    return ok;
}

bool fps_reader_read_rest(fps_reader *reader, const struct fps_layout *layout,
                          const struct fps_record_handler *handler, uint64_t *count, GError **error)
{
    struct counters *counters = &reader->counters;
    uint64_t before = counters->read + counters->skipped;
    struct pass pass = {reader, layout, handler};
    counters->comments += layout->comment_count;
    fps_lines_skip(reader->lines, layout->start);
    bool ok = fps_lines_parse(reader->lines, fps_source_resources(reader->source)->threads,
                              &(struct fps_text_block_handler){find_block_end, parse_block, &pass},
                              error);
    *count = counters->read + counters->skipped - before;
    return ok;
}

static void note_layout(fps_reader *reader, const struct fps_layout *layout,
                        const struct fps_format_spec *spec)
{
    g_autofree char *separator = fps_separator_name(layout->dialect.separator);
    fps_reader_note(reader, "fields separated by %s%s", separator,
                    layout->decimal_comma ? ", with decimal commas" : "");
    if (layout->title_count > 0)
        fps_reader_note(reader, "%" PRIu64 " title line%s skipped", layout->title_count,
                        fps_plural(layout->title_count));
    g_autoptr(GString) text = g_string_new(layout->names != NULL ? "a header" : "no header");
    size_t used = spec->role_count;
    for (size_t role = 0; !spec->ragged && role < spec->role_count; role++) {
        size_t column = layout->columns[role];
        if (column == FPS_NO_COLUMN) {
            g_string_append_printf(text, ", no %s", spec->roles[role].key);
            used--;
            continue;
        }
        g_string_append_printf(text, "%s %s in column %zu", role == 0 ? ":" : ",",
                               spec->roles[role].key, column + 1);
        if (layout->names != NULL && column < g_strv_length(layout->names)) {
            struct fps_field name = {layout->names[column], strlen(layout->names[column])};
            g_string_append_printf(text, " (\"%s\")", fps_field_excerpt(name).text);
        }
    }
    fps_reader_note(reader, "%s", text->str);
    if (!spec->ragged && layout->width > used)
        fps_reader_note(reader, "%zu other column%s ignored", layout->width - used,
                        fps_plural(layout->width - used));
}

/* Replaces `earlier` with this file's layout if it has one. */
static bool read_file(fps_reader *reader, const struct fps_format_spec *spec,
                      const struct fps_record_handler *handler, struct fps_layout *earlier,
                      GError **error)
{
    struct fps_sniff_input sniff = {.name = file_name(reader, reader->file),
                                    .input = fps_source_input(reader->source),
                                    .spec = spec,
                                    .earlier = earlier->start != NULL ? earlier : NULL};
    struct fps_layout layout = {0};
    bool ok = fps_layout_detect(&layout, reader->lines, &sniff, error);
    if (!ok || layout.start == NULL) {
        fps_layout_clear(&layout);
        return ok;
    }
    fps_layout_clear(earlier);
    *earlier = layout;
    note_layout(reader, &layout, spec);
    uint64_t count = 0;
    return fps_reader_read_rest(reader, &layout, handler, &count, error);
}

bool fps_reader_read_all(fps_reader *reader, const struct fps_format_spec *spec,
                         const struct fps_record_handler *handler, GError **error)
{
    struct fps_layout earlier = {0};
    bool ok = true;
    for (size_t file = 0; ok && file < fps_source_file_count(reader->source); file++)
        ok = fps_reader_open(reader, file, error) != NULL &&
             read_file(reader, spec, handler, &earlier, error);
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
    const struct counters *counters = &reader->counters;
    struct fps_plan *plan = reader->plan;
    size_t file_count = fps_source_file_count(reader->source);
    fps_skip_log_finish(fps_source_skips(reader->source));
    if (counters->read == 0 && counters->skipped > 0)
        return fps_fail(error, FPS_INVALID, "%s:%" PRIu64 ": %s; no record is good",
                        file_name(reader, reader->error_file), counters->error_line,
                        counters->first_error);
    if (counters->read == 0)
        return fps_fail(error, FPS_INVALID, "%s: no records%s", file_name(reader, 0),
                        file_count > 1 ? " in this or any other part" : "");
    plan->records_read = counters->read;
    plan->records_skipped = counters->skipped;
    if (reader->note_count > MAX_LAYOUT_NOTES)
        fps_plan_add_note(plan, "the parts differ in further ways");
    if (counters->blanks > 0)
        fps_plan_add_decision(plan, "%" PRIu64 " blank line%s skipped", counters->blanks,
                              fps_plural(counters->blanks));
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
