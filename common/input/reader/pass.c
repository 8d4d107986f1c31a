/* One pass over a file's records: each thread splits a block of lines, decodes its columns, and
 * hands them to the format. */
#include "common/input/reader/reader_private.h"

#include <inttypes.h>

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
    struct fps_record_counts counters;
    struct fps_skip_block skips;
    fps_column_batch batch;
};

static const char *find_block_end(void *context, const struct fps_text_block *block)
{
    return fps_dialect_last_record_end(&((const struct pass *)context)->layout->dialect, block);
}

static void add_counters(fps_reader *reader, struct fps_record_counts *block)
{
    struct fps_record_counts *total = &reader->counters;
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
    struct fps_record_counts *counters = &block->counters;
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
        g_prefix_error(&record_error, "%s:%" PRIu64 ": ",
                       fps_reader_file_name(reader, reader->file), line);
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
