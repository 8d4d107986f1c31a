/* Each thread takes the next block of the file under a lock, and then parses it unlocked. Under the
 * lock it only copies and counts lines, so every block has its line number from the start. */
#include "common/input/text/lines.h"

#include "common/base/parallel.h"
#include "common/base/sizes.h"
#include "common/input/source/decompressor.h"

#include <inttypes.h>

enum {
    HEAD_BYTES = FPS_SIZE(64 << 10, 128),
    BLOCK_BYTES = FPS_SIZE(256 << 10, 64), /* stays in a core's cache from the read to the parse */
};

struct fps_lines {
    const struct fps_source_file *file;
    fps_decompressor *decompressor;
    GMutex lock;
    GString *rest; /* read, but not yet handed out */
    uint64_t line; /* the number of the line that `rest` starts */
    bool ended;
    char line_end; /* 0 until one was seen */
    GError *error;
    uint64_t error_line; /* of the block that failed */
};

fps_lines *fps_lines_open(const struct fps_source_file *file, GError **error)
{
    fps_decompressor *decompressor = fps_decompressor_open(file, error);
    if (decompressor == NULL)
        return NULL;
    fps_lines *lines = g_new(fps_lines, 1);
    *lines = (fps_lines){
        .file = file, .decompressor = decompressor, .rest = g_string_new(NULL), .line = 1};
    g_mutex_init(&lines->lock);
    return lines;
}

void fps_lines_free(fps_lines *lines)
{
    fps_decompressor_free(lines->decompressor);
    g_mutex_clear(&lines->lock);
    g_string_free(lines->rest, TRUE);
    g_clear_error(&lines->error);
    g_free(lines);
}

const char *fps_lines_compression(const fps_lines *lines)
{
    return fps_decompressor_compression(lines->decompressor);
}

struct text_stats {
    uint64_t lines;
    bool ascii; /* and free of NULs */
};

/* GLib validates at a fraction of the speed of the parse, so it only sees blocks that need it. */
static struct text_stats scan_text(const char *at, const char *end)
{
    typedef signed char bytes __attribute__((vector_size(16)));
    struct text_stats stats = {.ascii = true};
    while (end - at >= (ptrdiff_t)sizeof(bytes)) {
        bytes newlines = {0}, unusual = {0}, next;
        for (int i = 0; i < INT8_MAX && end - at >= (ptrdiff_t)sizeof next; i++) {
            memcpy(&next, at, sizeof next);
            newlines -= next == '\n';
            unusual |= next <= 0;
            at += sizeof next;
        }
        for (size_t i = 0; i < sizeof next; i++) {
            stats.lines += (uint8_t)newlines[i];
            stats.ascii &= unusual[i] == 0;
        }
    }
    for (; at < end; at++) {
        stats.lines += *at == '\n';
        stats.ascii &= (signed char)*at > 0;
    }
    return stats;
}

static const char *after_last_newline(const char *start, const char *end)
{
    const char *newline = memrchr(start, '\n', (size_t)(end - start));
    return newline != NULL ? newline + 1 : start;
}

/* If a line is not text, fails and shortens the block to the lines before it. */
static bool check_text(const fps_lines *lines, struct fps_text_block *block, GError **error)
{
    const char *bad = NULL;
    if (g_utf8_validate_len(block->start, (size_t)(block->end - block->start), &bad))
        return true;
    block->end = after_last_newline(block->start, bad);
    struct fps_field before = {block->end, (size_t)(bad - block->end)};
    g_autofree char *place =
        before.size > 0 ? g_strdup_printf(" after \"%s\"", fps_field_excerpt(before).text) : NULL;
    return fps_fail(error, FPS_INVALID,
                    "%s:%" PRIu64 ": byte 0x%02x%s is not UTF-8 text; save the file as UTF-8 "
                    "(UTF-16, Latin-1 and binary files such as zip or tar are not read)",
                    lines->file->name, block->line + scan_text(block->start, bad).lines,
                    (uint8_t)*bad, place != NULL ? place : "");
}

/* If a file's first bytes hold carriage returns but no newline, its lines end with carriage
 * returns. Converts those to newlines. */
static void unify_line_ends(fps_lines *lines, char *text, size_t size)
{
    if (lines->line_end == 0 && memchr(text, '\n', size) != NULL)
        lines->line_end = '\n';
    else if (lines->line_end == 0 && size > 0 && memchr(text, '\r', size - 1) != NULL)
        lines->line_end = '\r';
    for (size_t i = 0; lines->line_end == '\r' && i < size; i++)
        if (text[i] == '\r')
            text[i] = '\n';
}

/* Appends up to `more` bytes of the file to `text`, and sets `block` to the whole lines in it. */
static bool extend(fps_lines *lines, GString *text, size_t more, struct fps_text_block *block,
                   GError **error)
{
    size_t size = text->len, got = 0;
    g_string_set_size(text, size + more + 1 + FPS_PADDING_BYTES);
    if (!lines->ended &&
        !fps_decompressor_read(lines->decompressor, text->str + size, more, &got, error))
        return false;
    size += got;
    unify_line_ends(lines, text->str, size);
    lines->ended = got < more;
    if (lines->ended && size > 0 && text->str[size - 1] != '\n')
        text->str[size++] = '\n';
    memset(text->str + size, 0, FPS_PADDING_BYTES);
    g_string_truncate(text, size);
    *block = (struct fps_text_block){text->str, after_last_newline(text->str, text->str + size),
                                     lines->line};
    return true;
}

static bool check_length(const fps_lines *lines, const GString *text, GError **error)
{
    return text->len < FPS_MAX_LINE_BYTES ||
           fps_fail(error, FPS_INVALID,
                    "%s:%" PRIu64 ": no record ends within %zu MiB of here; is a quote left open, "
                    "or is this not a text file?",
                    lines->file->name, lines->line, FPS_MAX_LINE_BYTES >> 20);
}

bool fps_lines_peek(fps_lines *lines, struct fps_text_block *head, bool *whole, GError **error)
{
    if (!check_length(lines, lines->rest, error) ||
        !extend(lines, lines->rest, MAX(lines->rest->len, HEAD_BYTES), head, error))
        return false;
    *whole = lines->ended;
    return scan_text(head->start, head->end).ascii || check_text(lines, head, error);
}

void fps_lines_skip(fps_lines *lines, const char *start)
{
    lines->line += scan_text(lines->rest->str, start).lines;
    g_string_erase(lines->rest, 0, start - lines->rest->str);
}

/* Moves the next block into `text`. An empty block is the end. Call with the lock held. */
static bool take_block(fps_lines *lines, const struct fps_text_block_handler *handler,
                       GString *text, struct fps_text_block *block, bool *ascii, GError **error)
{
    g_string_append_len(g_string_truncate(text, 0), lines->rest->str, (gssize)lines->rest->len);
    for (size_t more = BLOCK_BYTES;; more = MIN(text->len, FPS_MAX_LINE_BYTES - text->len)) {
        if (!extend(lines, text, more, block, error))
            return false;
        if (!lines->ended)
            block->end = handler->find_end(handler->context, block);
        if (lines->ended || block->end > block->start)
            break;
        if (!check_length(lines, text, error))
            return false;
    }
    g_string_append_len(g_string_truncate(lines->rest, 0), block->end,
                        text->str + text->len - block->end);
    struct text_stats stats = scan_text(block->start, block->end);
    lines->line += stats.lines;
    *ascii = stats.ascii;
    return true;
}

/* Takes `error`. Call with the lock held. */
static void keep_first_error(fps_lines *lines, uint64_t line, GError *error)
{
    if (lines->error != NULL && lines->error_line <= line) {
        g_error_free(error);
        return;
    }
    g_clear_error(&lines->error);
    lines->error = error;
    lines->error_line = line;
}

static bool parse_block(const fps_lines *lines, const struct fps_text_block_handler *handler,
                        struct fps_text_block block, bool ascii, unsigned thread, GError **error)
{
    g_autoptr(GError) not_text = NULL;
    bool is_text = ascii || check_text(lines, &block, &not_text);
    if (!handler->parse(handler->context, &block, thread, error))
        return false;
    if (!is_text)
        g_propagate_error(error, g_steal_pointer(&not_text));
    return is_text;
}

struct pass {
    fps_lines *lines;
    const struct fps_text_block_handler *handler;
};

static bool run_thread(void *context, G_GNUC_UNUSED size_t index, unsigned thread,
                       G_GNUC_UNUSED GError **unused)
{
    const struct pass *pass = context;
    fps_lines *lines = pass->lines;
    g_autoptr(GString) text = g_string_new(NULL);
    g_mutex_lock(&lines->lock);
    while (lines->error == NULL && !(lines->ended && lines->rest->len == 0)) {
        GError *error = NULL;
        struct fps_text_block block = {.line = lines->line};
        bool ascii = false;
        bool ok = take_block(lines, pass->handler, text, &block, &ascii, &error);
        if (ok) {
            g_mutex_unlock(&lines->lock);
            ok = parse_block(lines, pass->handler, block, ascii, thread, &error);
            g_mutex_lock(&lines->lock);
        }
        if (!ok)
            keep_first_error(lines, block.line, error);
    }
    g_mutex_unlock(&lines->lock);
    return true;
}

bool fps_lines_parse(fps_lines *lines, unsigned threads,
                     const struct fps_text_block_handler *handler, GError **error)
{
    struct pass pass = {lines, handler};
    unsigned used = lines->ended ? 1 : MAX(threads, 1);
    fps_parallel_for(used, used, run_thread, &pass, NULL);
    if (lines->error == NULL)
        return true;
    g_propagate_error(error, g_steal_pointer(&lines->error));
    return false;
}
