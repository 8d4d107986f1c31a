#include "apps/lib/tsv.h"

#include "common/base/parallel.h"
#include "common/base/text.h"

#include <math.h>
#include <string.h>

enum {
    CHUNK_LINES = 8192,
    CHUNKS_PER_THREAD = 4,
};

/* The letter that stands for each character after a backslash. */
static const char escapes[UINT8_MAX + 1] = {
    ['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r', ['\\'] = '\\'};

/* The lines that are formatted at once. */
struct batch {
    const struct fps_tsv_lines *lines;
    size_t first;
    GPtrArray *chunks; /* of GString */
};

static bool format_chunk(void *context, size_t index, G_GNUC_UNUSED unsigned thread,
                         G_GNUC_UNUSED GError **error)
{
    const struct batch *batch = context;
    const struct fps_tsv_lines *lines = batch->lines;
    size_t first = MIN(batch->first + index * CHUNK_LINES, lines->count);
    /* Adjacent GStrings would share cache lines, so each thread works on a copy on its own
     * stack. */
    GString *chunk = batch->chunks->pdata[index];
    GString text = *g_string_truncate(chunk, 0);
    lines->format(lines->context, first, MIN(first + CHUNK_LINES, lines->count), &text);
    *chunk = text;
    return true;
}

static void free_chunk(void *chunk)
{
    g_string_free(chunk, TRUE);
}

bool fps_tsv_lines_write(const struct fps_tsv_lines *lines, FILE *out)
{
    g_autoptr(GPtrArray) chunks = g_ptr_array_new_with_free_func(free_chunk);
    while (chunks->len < MAX(lines->threads, 1) * CHUNKS_PER_THREAD)
        g_ptr_array_add(chunks, g_string_new(NULL));
    struct batch batch = {lines, 0, chunks};
    for (; batch.first < lines->count; batch.first += (size_t)chunks->len * CHUNK_LINES) {
        fps_parallel_for(chunks->len, lines->threads, format_chunk, &batch, NULL);
        for (size_t c = 0; c < chunks->len; c++) {
            const GString *chunk = chunks->pdata[c];
            if (fwrite(chunk->str, 1, chunk->len, out) != chunk->len)
                return false;
        }
    }
    return fflush(out) == 0;
}

bool fps_tsv_write(const char *folder, const char *name, const char *header,
                   const struct fps_tsv_lines *lines, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    FILE *file = fopen(path, "we");
    if (file == NULL)
        return fps_fail_errno(error, FPS_FAILED, "cannot create %s", path);
    bool written = fprintf(file, "%s\n", header) > 0 && fps_tsv_lines_write(lines, file);
    return (fclose(file) == 0 && written) ||
           fps_fail_errno(error, FPS_FAILED, "cannot write %s", path);
}

/* Returns the end of the text, with at least `size_bytes` free after it. Follow with end_at. */
static char *reserve(GString *text, size_t size_bytes)
{
    size_t used = text->len;
    if (used + size_bytes >= text->allocated_len)
        g_string_set_size(text, used + size_bytes);
    return text->str + used;
}

static void end_at(GString *text, char *end)
{
    *end = '\0';
    text->len = (size_t)(end - text->str);
}

void fps_tsv_append_id(GString *text, const char *id, size_t size_bytes)
{
    char *end = reserve(text, 2 * size_bytes);
    for (size_t i = 0; i < size_bytes; i++) {
        char letter = escapes[(uint8_t)id[i]];
        if (letter == '\0') {
            *end++ = id[i];
        } else {
            *end++ = '\\';
            *end++ = letter;
        }
    }
    end_at(text, end);
}

/* A spreadsheet strips quotes before it checks for a formula. A number or a lone sign is not
 * one. */
static bool starts_formula(const char *name)
{
    if (*name == '\0' || strchr("=+-@\"", *name) == NULL)
        return false;
    char *end = NULL;
    bool is_number = isfinite(g_ascii_strtod(name, &end)) && *end == '\0';
    return !is_number && (name[1] != '\0' || *name == '"');
}

void fps_tsv_append_text(GString *text, const char *name)
{
    size_t start = text->len;
    if (starts_formula(name))
        g_string_append_c(text, '\\');
    fps_tsv_append_id(text, name, strlen(name));
    const char *rest = text->str + start;
    while (g_ascii_isprint(*rest))
        rest++;
    if (*rest != '\0') {
        g_autofree char *printable = fps_text_printable(rest);
        g_string_append(g_string_truncate(text, (size_t)(rest - text->str)), printable);
    }
}

void fps_tsv_append_number(GString *text, struct fps_decimal number)
{
    char *end = reserve(text, 1 + FPS_NUMBER_BYTES);
    *end++ = '\t';
    end_at(text, fps_format_decimal(end, number));
}

/* The character that follows a backslash, or 0 if none does. Leaves `*at` on its last byte. */
static gunichar read_escape(const char **at)
{
    char letter = *++*at;
    const char *entry = letter != '\0' ? memchr(escapes, letter, sizeof escapes) : NULL;
    if (entry != NULL || g_ascii_ispunct(letter))
        return (gunichar)(entry != NULL ? entry - escapes : letter);
    gunichar code = 0;
    for (int digits = letter == 'x' ? 2 : letter == 'u' ? 4 : 0; digits > 0; digits--) {
        int digit = g_ascii_xdigit_value(*++*at);
        if (digit < 0)
            return 0;
        code = code * 16 + (gunichar)digit;
    }
    return g_unichar_validate(code) ? code : 0;
}

bool fps_tsv_unescape(char *field, GError **error)
{
    char *to = field;
    for (const char *from = field; *from != '\0'; from++) {
        if (*from != '\\') {
            *to++ = *from;
            continue;
        }
        gunichar code = read_escape(&from);
        if (code == 0)
            return fps_fail(error, FPS_INVALID, "a backslash must be followed by t, n, r or \\");
        to += g_unichar_to_utf8(code, to);
    }
    *to = '\0';
    return true;
}

static bool split(char *line, char **fields, size_t count, GError **error)
{
    for (size_t i = 0; i < count; i++) {
        fields[i] = strsep(&line, "\t");
        if ((line == NULL) != (i == count - 1))
            return fps_fail(error, FPS_INVALID, "expected %zu fields with tabs between", count);
        if (!fps_tsv_unescape(fields[i], error))
            return false;
    }
    return true;
}

static bool next_line(FILE *file, char **line, size_t *capacity)
{
    if (getline(line, capacity, file) < 0)
        return false;
    (*line)[strcspn(*line, "\r\n")] = '\0';
    return true;
}

static bool read_rows(FILE *file, const char *path, const char *header, fps_tsv_row_fn *row,
                      void *context, GError **error)
{
    g_auto(GStrv) names = g_strsplit(header, "\t", -1);
    size_t count = g_strv_length(names);
    g_autofree char **fields = g_new0(char *, count);
    g_autofree char *line = NULL;
    size_t capacity = 0;
    bool has_header = next_line(file, &line, &capacity) && strcmp(line, header) == 0;
    for (size_t number = 2; has_header && next_line(file, &line, &capacity); number++)
        if (*line != '\0' && !(split(line, fields, count, error) && row(context, fields, error)))
            return fps_fail_within(error, "%s:%zu: ", path, number);
    if (ferror(file))
        return fps_fail_errno(error, FPS_INVALID, "%s", path);
    g_autofree char *columns = g_strjoinv(", ", names);
    return has_header || fps_fail(error, FPS_INVALID, "%s:1: expected a header with the columns %s",
                                  path, columns);
}

bool fps_tsv_read(const char *folder, const char *name, const char *header, fps_tsv_row_fn *row,
                  void *context, GError **error)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    FILE *file = fopen(path, "re");
    if (file == NULL)
        return fps_fail_errno(error, FPS_INVALID, "%s", path);
    bool ok = read_rows(file, path, header, row, context, error);
    fclose(file);
    return ok;
}

bool fps_tsv_number(const char *field, double *value, GError **error)
{
    char *end = NULL;
    *value = g_ascii_strtod(field, &end);
    return (end != field && *end == '\0' && isfinite(*value)) ||
           fps_fail(error, FPS_INVALID, "\"%.40s\" is not a number", field);
}
