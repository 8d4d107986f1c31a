/* The footer of a saved table: its spec as JSON, and then the optimizer's state of each row.
 *
 * The footer follows the rows, where readers of the rows do not mind it. In a .npy file it is two
 * further arrays of bytes. In text it is comments:
 *
 *     # flexps table {"version":1,"spec":{...}}
 *     # state KEY BASE64
 */
#include "apps/lib/npy.h"
#include "common/input/text/lines.h"
#include "ctl/commands/tables/tables.h"
#include "proto/wire/spec_json.h"

#include <inttypes.h>

#define SPEC_MARK "# flexps table "
#define STATE_MARK "# state "
#define BYTES "|u1"

enum {
    VERSION = 1
};

bool fps_footer_write_spec(const struct flexps_spec *spec, bool npy, uint64_t rows, FILE *out)
{
    g_autoptr(json_t) json = json_pack("{si so}", "version", VERSION, "spec", fps_spec_json(spec));
    g_autofree char *text = json_dumps(json, JSON_COMPACT);
    if (!npy)
        return fprintf(out, SPEC_MARK "%s\n", text) > 0;
    return fps_npy_write_head(&(struct fps_npy_head){BYTES, strlen(text), .width = 1}, out) &&
           fputs(text, out) != EOF &&
           (fps_state_bytes(spec) == 0 ||
            fps_npy_write_head(&(struct fps_npy_head){BYTES, rows, .width = fps_state_bytes(spec)},
                               out));
}

void fps_footer_append_state(GString *text, uint64_t key, const void *state, size_t state_bytes)
{
    g_autofree char *encoded = g_base64_encode(state, state_bytes);
    g_string_append_printf(text, STATE_MARK "%" PRIu64 " %s\n", key, encoded);
}

static bool parse_spec(fps_table_file *file, const char *text, size_t size_bytes, GError **error)
{
    g_autoptr(json_t) json = json_loadb(text, size_bytes, JSON_REJECT_DUPLICATES, NULL);
    if (fps_json_number_at(json, "version") > VERSION)
        return fps_fail(error, FPS_INVALID, "was saved by a newer flexps; upgrade this one");
    if (fps_json_number_at(json, "version") != VERSION)
        return fps_fail(error, FPS_INVALID, "the table's spec is damaged");
    if (!fps_spec_from_json(json_object_get(json, "spec"), &file->saved_spec, error))
        return fps_fail_within(error, "the table's spec: ");
    return file->saved_spec.width == file->rows.width ||
           fps_fail(error, FPS_INVALID,
                    "the table's spec has the width %" PRIu64 ", and its rows %" PRIu64,
                    file->saved_spec.width, file->rows.width);
}

static bool read_bytes(GBytes *npy, size_t *offset, struct fps_npy_head *head, const char **bytes,
                       GError **error)
{
    return (fps_npy_read_next(npy, offset, head, bytes, NULL) && strcmp(head->type, BYTES) == 0 &&
            !head->keyed && !head->by_column) ||
           fps_fail(error, FPS_INVALID,
                    "what follows its rows is cut short, or is not a table's spec and state");
}

static bool read_npy_state(fps_table_file *file, GBytes *npy, size_t *offset, GError **error)
{
    struct fps_npy_head head;
    return read_bytes(npy, offset, &head, &file->state, error) &&
           ((head.rows == file->rows.count && head.width == fps_state_bytes(&file->saved_spec)) ||
            fps_fail(error, FPS_INVALID, "the optimizer's state does not fit its rows")) &&
           fps_check_state(&file->saved_spec, file->state, head.rows, error);
}

bool fps_footer_read_npy(fps_table_file *file, GBytes *npy, size_t offset, GError **error)
{
    if (offset == g_bytes_get_size(npy))
        return true;
    struct fps_npy_head head;
    const char *text = NULL;
    return read_bytes(npy, &offset, &head, &text, error) &&
           parse_spec(file, text, head.rows * head.width, error) &&
           (fps_state_bytes(&file->saved_spec) == 0 || read_npy_state(file, npy, &offset, error)) &&
           (offset == g_bytes_get_size(npy) ||
            fps_fail(error, FPS_INVALID, "goes on after the table's spec and state"));
}

struct scanner {
    fps_table_file *file;
    GString *line;
    FILE *states;
    uint64_t count; /* of the states so far */
};

static bool fail_states(GError **error)
{
    return fps_fail(error, FPS_INVALID,
                    "the optimizer's state does not match the rows; to load them without it, "
                    "remove the lines that start with \"" STATE_MARK "\"");
}

/* The states come in the order of the rows. */
static bool parse_state(struct scanner *scanner, char *text, GError **error)
{
    const fps_table_file *file = scanner->file;
    uint64_t key = g_ascii_strtoull(text, &text, 10), row = scanner->count++;
    if (row >= file->rows.count || key != (file->rows.keys != NULL ? file->rows.keys[row] : row) ||
        strlen(text) < 2)
        return fail_states(error);
    size_t size_bytes = 0;
    const void *state = g_base64_decode_inplace(text, &size_bytes);
    if (size_bytes != fps_state_bytes(&file->saved_spec))
        return fail_states(error);
    fwrite_unlocked(state, 1, size_bytes, scanner->states);
    return fps_check_state(&file->saved_spec, state, 1, error);
}

/* Saved files may have been concatenated. */
static bool parse_comment(struct scanner *scanner, GError **error)
{
    fps_table_file *file = scanner->file;
    char *line = scanner->line->str;
    struct flexps_spec earlier = file->saved_spec;
    if (g_str_has_prefix(line, STATE_MARK) && fps_state_bytes(&earlier) > 0)
        return parse_state(scanner, line + strlen(STATE_MARK), error);
    if (!g_str_has_prefix(line, SPEC_MARK "{"))
        return true;
    return parse_spec(file, line + strlen(SPEC_MARK), scanner->line->len - strlen(SPEC_MARK),
                      error) &&
           (earlier.width == 0 || fps_spec_difference(&earlier, &file->saved_spec) == NULL ||
            fps_fail(error, FPS_INVALID, "has the specs of two tables; load each by itself"));
}

static bool scan_block(void *context, const struct fps_text_block *block,
                       G_GNUC_UNUSED unsigned thread, GError **error)
{
    struct scanner *scanner = context;
    uint64_t number = block->line;
    for (const char *line = block->start, *end; line < block->end; line = end + 1, number++) {
        end = rawmemchr(line, '\n');
        if (*line != '#')
            continue;
        g_string_append_len(g_string_truncate(scanner->line, 0), line, end - line);
        if (!parse_comment(scanner, error))
            return fps_fail_within(error, "%s:%" PRIu64 ": ", scanner->file->path, number);
    }
    return true;
}

static const char *end_of_block(G_GNUC_UNUSED void *context, const struct fps_text_block *block)
{
    return block->end;
}

bool fps_footer_read_text(fps_table_file *file, const fps_source *source, GError **error)
{
    g_autoptr(fps_lines) lines = fps_lines_open(fps_source_file_at(source, 0), error);
    g_autoptr(fps_scratch) states = lines != NULL ? fps_scratch_open(error) : NULL;
    g_autoptr(GString) line = g_string_new(NULL);
    struct scanner scanner = {file, line, states, 0};
    if (states == NULL ||
        !fps_lines_parse(
            lines, 1, &(struct fps_text_block_handler){end_of_block, scan_block, &scanner}, error))
        return false;
    if (scanner.count > 0 && scanner.count < file->rows.count)
        return fail_states(error) || fps_fail_within(error, "%s: ", file->path);
    if ((file->buffers[2] = fps_scratch_map(states, error)) == NULL)
        return false;
    file->state = g_bytes_get_data(file->buffers[2], NULL);
    return true;
}
