#include "common/input/text/reader.h"

#include "common/base/text.h"

#include <inttypes.h>

enum {
    MAX_LAYOUT_NOTES = 16
};

struct counters {
    uint64_t read, skipped, comments, headers, blanks, empty_rows;
    char *first_error; /* of the skipped records */
    uint64_t error_line;
};

struct fps_reader {
    const fps_source *source;
    struct fps_plan *plan;
    size_t note_count;
    size_t file;
    fps_lines *lines;
    fps_known_columns earlier; /* of the last part that had a header, or else of the last one */
    GMutex lock;               /* guards the rest */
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
    head->name = file_name(reader, file);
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

struct pass {
    fps_reader *reader;
    const struct fps_layout *layout;
    const struct fps_record_handler *records; /* or else the rest are set */
    const struct fps_batch_handler *batches;
    const struct fps_column_request *requests;
    size_t request_count;
};

/* One thread's work on one block of lines. */
struct block_state {
    const struct pass *pass;
    void *state; /* the handler's */
    struct counters counters;
    struct fps_skip_block skips;
    fps_column_batch batch;
};

static const char *find_block_end(void *context, const struct fps_text_block *block)
{
    return fps_dialect_last_record_end(&((const struct pass *)context)->layout->dialect, block);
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
    total->empty_rows += block->empty_rows;
    g_mutex_unlock(&reader->lock);
    g_free(block->first_error);
}

/* Counts a bad record if input.on_error is "skip", and otherwise fails. Takes `record_error`. */
static bool handle_record_error(struct block_state *block, uint64_t line, GError *record_error,
                                GError **error)
{
    const fps_reader *reader = block->pass->reader;
    struct counters *counters = &block->counters;
    bool bad_record = fps_error_status(record_error) == FPS_INVALID;
    if (bad_record && g_strcmp0(fps_source_input(reader->source)->on_error, "skip") == 0) {
        *fps_list_add(block->skips.skips) = counters->read;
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

/* Hands the runs of good rows to the handler, in order with the bad ones between them. */
static bool flush_batch(struct block_state *block, GError **error)
{
    fps_column_batch *batch = &block->batch;
    bool ok = true;
    fps_column_batch_decode(batch);
    for (size_t row = 0; ok && row < batch->count; row++) {
        size_t first = row, end = row;
        while (end < batch->count && batch->errors[end] == NULL)
            end++;
        GError *record_error = NULL;
        if (block->pass->batches->on_rows(block->state, batch, &row, end, &record_error))
            row = end;
        block->counters.read += row - first;
        if (row < batch->count)
            ok = handle_record_error(
                block, batch->records[row].line,
                record_error != NULL ? record_error : g_steal_pointer(&batch->errors[row]), error);
    }
    fps_column_batch_reset(batch);
    return ok;
}

static bool take_record(struct block_state *block, const struct fps_record *record, GError **error)
{
    const struct pass *pass = block->pass;
    GError *record_error = NULL;
    bool is_good = fps_layout_check_record(pass->layout, record, &record_error);
    if (pass->batches != NULL)
        return !fps_column_batch_add(&block->batch, record, record_error) ||
               flush_batch(block, error);
    if (!is_good || !pass->records->on_record(block->state, pass->layout, record, &record_error))
        return handle_record_error(block, record->line, record_error, error);
    block->counters.read++;
    return true;
}

static void run_fast_path(struct block_state *block, fps_tokenizer *tokenizer)
{
    struct fps_text_block text = {tokenizer->at, tokenizer->end, tokenizer->line};
    block->pass->batches->fast_path(block->state, block->pass->layout, &text);
    block->counters.read += text.line - tokenizer->line;
    tokenizer->at = text.start;
    tokenizer->line = text.line;
}

static bool take_records(struct block_state *block, fps_tokenizer *tokenizer, GError **error)
{
    const struct pass *pass = block->pass;
    const struct fps_layout *layout = pass->layout;
    size_t name_bytes = layout->header != NULL ? strlen(layout->header[0]) : SIZE_MAX;
    const struct fps_record *record = &tokenizer->record;
    for (;;) {
        if (layout->is_plain && g_ascii_isdigit(*tokenizer->at)) {
            if (block->batch.count > 0 && !flush_batch(block, error))
                return false;
            run_fast_path(block, tokenizer);
        }
        if (!fps_tokenizer_next(tokenizer))
            return pass->batches == NULL || flush_batch(block, error);
        if (record->fields[0].size == name_bytes && fps_layout_is_header(layout, record))
            block->counters.headers++;
        else if (!take_record(block, record, error))
            return false;
    }
}

static bool parse_block(void *context, const struct fps_text_block *text, unsigned thread,
                        GError **error)
{
    const struct pass *pass = context;
    fps_reader *reader = pass->reader;
    struct block_state block = {
        pass, (pass->batches != NULL ? pass->batches->states : pass->records->states)[thread],
        .skips = {reader->file, .line = text->line}};
    void (*end_block)(void *) =
        pass->batches != NULL ? pass->batches->end_block : pass->records->end_block;
    g_auto(fps_tokenizer) tokenizer;
    fps_tokenizer_start(&tokenizer, &pass->layout->dialect, text);
    fps_column_batch_start(&block.batch, pass->requests, pass->request_count,
                           fps_source_input(reader->source)->missing);
    bool ok = take_records(&block, &tokenizer, error);
    if (end_block != NULL)
        end_block(block.state);
    fps_column_batch_clear(&block.batch);
    block.counters.comments = tokenizer.comment_count;
    *(tokenizer.dialect.is_verbatim ? &block.counters.blanks : &block.counters.empty_rows) =
        tokenizer.blank_count;
    block.skips.kept = block.counters.read;
    fps_skip_log_add(fps_source_skips(reader->source), block.skips);
    add_counters(reader, &block.counters);
    return ok;
}

static bool run_pass(struct pass *pass, GError **error)
{
    fps_reader *reader = pass->reader;
    reader->counters.comments += pass->layout->comment_count;
    fps_lines_skip(reader->lines, pass->layout->start);
    return fps_lines_parse(reader->lines, fps_source_resources(reader->source)->threads,
                           &(struct fps_text_block_handler){find_block_end, parse_block, pass},
                           error);
}

bool fps_reader_read_rest(fps_reader *reader, const struct fps_layout *layout,
                          const struct fps_record_handler *handler, uint64_t *count, GError **error)
{
    uint64_t before = reader->counters.read + reader->counters.skipped;
    bool ok = run_pass(&(struct pass){reader, layout, .records = handler}, error);
    *count = reader->counters.read + reader->counters.skipped - before;
    return ok;
}

bool fps_reader_read_batches(fps_reader *reader, const struct fps_layout *layout,
                             const struct fps_column_request *requests, size_t count,
                             const struct fps_batch_handler *handler, GError **error)
{
    return run_pass(&(struct pass){reader, layout, NULL, handler, requests, count}, error);
}

static void note_count(struct fps_plan *plan, uint64_t count, const char *what)
{
    if (count > 0)
        fps_plan_add_decision(plan, "%" PRIu64 " %s%s skipped", count, what, fps_plural(count));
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
