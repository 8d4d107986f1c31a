#include "common/input/reader/projection.h"

#include "common/base/text.h"
#include "common/input/reader/reader.h"
#include "common/os/file.h"
#include "common/os/memory/spill.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct column {
    const char *name; /* as requested */
    size_t position;  /* in the current part */
    char *key;        /* the name as a JSON string */
};

typedef struct projector {
    const struct fps_projection_request *request;
    struct fps_projection *result; /* NULL to check the heads alone */
    FPS_LIST(struct column) columns;
    bool has_started;
    size_t width;  /* of the current part's header */
    GString *text; /* of the copy, not yet written */
    GError *write_error;

    char *paths[2];
    struct fps_input input;
    struct fps_resources resources;
    fps_source *source;
} projector;

static void clear_projector(projector *p)
{
    FPS_EACH (column, p->columns)
        g_free(column->key);
    fps_list_clear(p->columns);
    fps_list_clear(p->input.columns.features);
    g_string_free(p->text, TRUE);
    g_clear_error(&p->write_error);
    g_clear_pointer(&p->source, fps_source_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(projector, clear_projector)

static void append_json(GString *text, struct fps_field field)
{
    g_string_append_c(text, '"');
    for (const char *at = field.text; at < field.text + field.size; at++) {
        if (*at == '"' || *at == '\\' || (uint8_t)*at < ' ')
            g_string_append_printf(text, "\\u%04x", (unsigned)*at);
        else
            g_string_append_c(text, *at);
    }
    g_string_append_c(text, '"');
}

static void append_delimited(GString *text, struct fps_field field, const char *separator)
{
    bool is_bare = field.size > 0 || *separator != ' ';
    for (const char *at = field.text; is_bare && at < field.text + field.size; at++)
        is_bare = g_ascii_isalnum(*at) || *at == '.' || *at == '-';
    if (is_bare) {
        g_string_append_len(text, field.text, (gssize)field.size);
        return;
    }
    g_string_append_c(text, '"');
    for (const char *at = field.text; at < field.text + field.size; at++)
        g_string_append_len(text, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    g_string_append_c(text, '"');
}

static void append_cell(projector *p, const struct column *column, struct fps_field field)
{
    const char *separator = p->result->separator;
    bool is_first = column == p->columns.at,
         is_last = column + 1 == p->columns.at + p->columns.count;
    if (separator != NULL) {
        append_delimited(p->text, field, separator);
        g_string_append(p->text, is_last ? "\n" : separator);
        return;
    }
    g_string_append(g_string_append_c(p->text, is_first ? '{' : ','), column->key);
    append_json(g_string_append_c(p->text, ':'), field);
    g_string_append(p->text, is_last ? "}\n" : "");
}

/* With a field too many, or with a stray quote, a cell may hold the text of another column. */
static bool check_record(const projector *p, const struct fps_record *record, GError **error)
{
    if (record->written != p->width)
        return fps_fail(error, FPS_INVALID, "\"%s\" has %zu fields, and the header has %zu",
                        fps_record_excerpt(record).text, record->written, p->width);
    FPS_EACH (column, p->columns) {
        struct fps_field field = fps_record_field(record, column->position);
        if (memchr(field.text, '\n', field.size) != NULL)
            return fps_fail(
                error, FPS_INVALID,
                "the cell of the listed column \"%s\" spans lines; is a quote left open?",
                column->name);
    }
    return true;
}

static bool on_record(void *state, G_GNUC_UNUSED const struct fps_layout *layout,
                      const struct fps_record *record, GError **error)
{
    projector *p = state;
    if (!check_record(p, record, error))
        return false;
    FPS_EACH (column, p->columns)
        append_cell(p, column, fps_record_field(record, column->position));
    return true;
}

static void flush(void *state)
{
    projector *p = state;
    struct fps_source_copy *copy = &p->result->copy;
    if (p->write_error == NULL)
        fps_spill_write(p->request->spill_dir, copy->fd, p->text->str, p->text->len,
                        copy->size_bytes, &p->write_error);
    copy->size_bytes += p->text->len;
    g_string_truncate(p->text, 0);
}

static bool find_columns(projector *p, const fps_head *head, GError **error)
{
    if (head->names == NULL)
        return fps_fail(error, FPS_INVALID,
                        "%s: it has no header; a list of columns needs CSV with a header in each "
                        "part, or JSON Lines",
                        head->name);
    FPS_EACH (column, p->columns) {
        column->position = fps_names_find(head->names, column->name);
        if (column->position == FPS_NO_COLUMN)
            return fps_fail(error, FPS_INVALID,
                            "%s: the column \"%s\" is listed, but the file does not name it",
                            head->name, column->name);
        if (fps_names_find(head->names + column->position + 1, column->name) != FPS_NO_COLUMN)
            return fps_fail(error, FPS_INVALID, "%s: two columns have the listed name \"%s\"",
                            head->name, column->name);
    }
    return true;
}

/* With its empty fields at the end. A header in a comment has the width of the records. */
static size_t header_width(const fps_head *head)
{
    g_auto(fps_tokenizer) tokenizer;
    fps_tokenizer_start(&tokenizer, &head->layout.dialect, &head->preamble);
    while (fps_tokenizer_next(&tokenizer))
        if (fps_layout_is_header(&head->layout, &tokenizer.record))
            return tokenizer.record.written;
    return head->width;
}

static int by_position(const void *left, const void *right)
{
    const struct column *a = left, *b = right;
    return (a->position > b->position) - (a->position < b->position);
}

static void start_copy(projector *p, const fps_head *head)
{
    p->has_started = true;
    p->result->separator = head->keys == NULL ? head->layout.dialect.separator : NULL;
    qsort(p->columns.at, p->columns.count, sizeof *p->columns.at, by_position);
    FPS_EACH (column, p->columns) {
        struct fps_field name = fps_text_field(head->names[column->position]);
        GString *key = g_string_new(NULL);
        append_json(key, name);
        column->key = g_string_free(key, FALSE);
        if (head->keys == NULL)
            append_cell(p, column, name);
    }
}

static bool read_part(projector *p, fps_reader *reader, size_t part, GError **error)
{
    g_auto(fps_head) head = {.spec = &fps_any_columns};
    if (!fps_reader_open_head(reader, part, &head, error))
        return false;
    if (head.layout.start == NULL)
        return true;
    if (!find_columns(p, &head, error))
        return false;
    if (p->result == NULL)
        return true;
    if (!p->has_started)
        start_copy(p, &head);
    p->width = header_width(&head);
    uint64_t count = 0;
    return fps_reader_read_rest(reader, &head.layout,
                                &(struct fps_record_handler){on_record, flush, (void *[]){p}},
                                &count, error);
}

static bool read_parts(projector *p, GError **error)
{
    struct fps_plan plan = {0};
    fps_reader *reader = fps_reader_new(p->source, &plan);
    bool ok = true;
    for (size_t part = 0; ok && part < fps_reader_file_count(reader); part++)
        ok = read_part(p, reader, part, error);
    if (ok && p->result != NULL) {
        ok = fps_reader_finish(reader, error);
        p->result->copy.skipped = plan.records_skipped;
    }
    fps_reader_free(reader);
    fps_plan_clear(&plan);
    fps_source_blame_damage(p->source, error);
    return ok;
}

/* The names identify the header and the separator. One thread keeps the records in order. */
static bool open_source(projector *p, GError **error)
{
    const struct fps_projection_request *request = p->request;
    p->paths[0] = request->path;
    p->input = (struct fps_input){
        p->paths, .on_error = (char *)(request->skips_bad_records ? "skip" : "fail")};
    p->resources = (struct fps_resources){1, .spill_dir = request->spill_dir};
    for (char *const *name = request->columns; *name != NULL; name++) {
        fps_list_add(p->columns)->name = *name;
        fps_list_add(p->input.columns.features)->name = *name;
    }
    return (p->source = fps_source_open(&p->input, &p->resources, error)) != NULL;
}

static bool write_copy(projector *p, GError **error)
{
    if (!open_source(p, error) || !read_parts(p, error))
        return false;
    if (p->write_error == NULL)
        return true;
    return fps_fail(error, FPS_INVALID, "cannot copy the listed columns of %s: %s",
                    p->request->path, p->write_error->message);
}

bool fps_project(const struct fps_projection_request *request, struct fps_projection *projection,
                 GError **error)
{
    g_auto(projector) p = {request, projection, .text = g_string_new(NULL)};
    *projection = (struct fps_projection){.copy.fd = fps_file_open_temp(request->spill_dir, error)};
    if (projection->copy.fd >= 0 && write_copy(&p, error))
        return true;
    if (projection->copy.fd >= 0)
        close(projection->copy.fd);
    return fps_error_recode(error, FPS_INVALID);
}

bool fps_projection_check(const struct fps_projection_request *request, GError **error)
{
    g_auto(projector) p = {request, .text = g_string_new(NULL)};
    struct stat status;
    if ((stat(request->path, &status) == 0 && S_ISFIFO(status.st_mode)) || !open_source(&p, NULL))
        return true;
    return read_parts(&p, error) || fps_error_recode(error, FPS_INVALID);
}
