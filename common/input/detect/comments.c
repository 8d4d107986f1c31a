/* Tells comments from records that begin with a comment mark, and finds a header among them. */
#include "common/input/detect/steps.h"

#include <inttypes.h>

enum {
    MAX_HEADING_LINES = 3 /* names, units and a rule */
};

bool fps_head_is_mostly_marked(const fps_head *head, const struct fps_text_block *text)
{
    struct fps_dialect dialect = {"\t", head->layout.dialect.comments, .shape.width = SIZE_MAX};
    g_auto(fps_record_sample) lines;
    fps_record_sample_take(&lines, &dialect, text, SIZE_MAX);
    size_t marked = 0, count = lines.records.count;
    FPS_EACH (line, lines.records)
        marked += strchr("#%", *line->start) != NULL;
    return count > 1 && 2 * marked > count &&
           strchr("#%", *lines.records.at[count - 1].start) != NULL;
}

struct fps_record_shape fps_head_record_shape(const fps_head *head, const fps_record_sample *top,
                                              size_t first)
{
    struct fps_record_shape shape = {head->spec->is_ragged ? SIZE_MAX : head->width, 0, false};
    for (size_t column = 0; column < MIN(head->width, 64); column++) {
        struct fps_column_profile profile =
            fps_column_profile_of(top, first, column, head->input->missing);
        shape.numbers |=
            (uint64_t)(profile.numbers > profile.words + profile.dates && profile.with_unit == 0)
            << column;
        shape.starts_with_text |=
            column == 0 && !fps_format_spec_has(head->spec, FPS_ROLE_ID) &&
            (fps_column_profile_type(&profile) == FPS_COLUMN_TEXT ||
             (profile.words > 0 && fps_format_spec_has(head->spec, FPS_ROLE_TEXT)));
    }
    return shape;
}

/* Whether a line that begins with `mark` comes below the first plain record, and has its shape. */
static bool has_marked_records(const fps_head *head, const fps_record_sample *top, char mark)
{
    FPS_EACH (record, head->sample.records)
        if (record->line > top->records.at->line && *record->start == mark)
            return true;
    return false;
}

bool fps_head_has_false_start(const fps_head *head, const fps_record_sample *top)
{
    const struct fps_record *first = head->sample.records.at;
    if (head->sample.records.count == 0 || first->line >= top->records.at->line)
        return false;
    return first->fields[0].size == 0 || ((head->layout.dialect.shape.numbers & 1) != 0 &&
                                          !fps_field_is_missing_marker(first->fields[0]) &&
                                          !has_marked_records(head, top, *first->start));
}

bool fps_head_check_top_marks(const fps_head *head, const fps_record_sample *top, GError **error)
{
    const struct fps_record *first = head->sample.records.at;
    return head->names != NULL || first == NULL || first->line >= top->records.at->line ||
           head->layout.dialect.shape.numbers != 0 ||
           has_marked_records(head, top, *first->start) ||
           fps_header_votes_of(head, &head->sample, 0, 1).familiar > 0 ||
           fps_fail(error, FPS_INVALID,
                    "%s:%" PRIu64 ": \"%s\" could be a comment or a record; set input.comment to "
                    "\"%c\" for a comment, or else to []",
                    head->name, first->line, fps_record_excerpt(first).text,
                    *first->fields[0].text);
}

/* What follows the comment mark of the line at `at`, and a caption such as "Columns:". NULL unless
 * the line is a comment with a word. */
static const char *find_names(const struct fps_dialect *dialect, const char *at)
{
    at += g_str_has_prefix(at, FPS_BYTE_ORDER_MARK) ? strlen(FPS_BYTE_ORDER_MARK) : 0;
    at += strspn(at, " \t");
    const char *const *mark = dialect->comments;
    while (*mark != NULL && !g_str_has_prefix(at, *mark))
        mark++;
    if (*mark == NULL)
        return NULL;
    at += strlen(*mark);
    const char *start = at + strspn(at, " ");
    struct fps_field caption = {start, strcspn(start, ":\n")};
    if (start[caption.size] == ':' &&
        fps_field_among_any_case(caption, FPS_WORDS("columns", "fields", "format", "header")))
        at = start + caption.size + 1;
    return at[strspn(at, " \t\r-=_*#,;|")] != '\n' ? at : NULL;
}

/* Names often have commas between them above numbers that have blanks. */
static void split_names(const fps_head *head, const char *names, uint64_t line,
                        fps_record_sample *comment)
{
    static const char *const none[] = {NULL};
    const char *separator = head->layout.dialect.separator, *end = strchr(names, '\n') + 1;
    if (*separator == ' ' && memchr(names, ',', (size_t)(end - names)) != NULL)
        separator = ",";
    fps_record_sample_take(comment, &(struct fps_dialect){separator, .comments = none},
                           &(struct fps_text_block){names, end, line}, 1);
}

void fps_head_split_top_comment(const fps_head *head, const struct fps_text_block *text,
                                const fps_record_sample *top, fps_record_sample *comment)
{
    const char *at = top->records.at->start, *best = NULL;
    uint64_t line = top->records.at->line, best_line = 0;
    size_t width = fps_record_sample_width(top, top->records.count > 1).written;
    for (size_t seen = 0; at > text->start && seen < MAX_HEADING_LINES;) {
        const char *newline = memrchr(text->start, '\n', (size_t)(at - 1 - text->start));
        at = newline != NULL ? newline + 1 : text->start;
        line--;
        seen += at[strspn(at, " \t\r")] != '\n';
        const char *names = find_names(&head->layout.dialect, at);
        if (names == NULL)
            continue;
        g_auto(fps_record_sample) split;
        split_names(head, names, line, &split);
        bool is_named = split.records.count > 0 && split.records.at->written == width &&
                        fps_header_has_names(head, top, split.records.at);
        if (best == NULL || is_named) {
            best = names;
            best_line = line;
        }
        if (is_named)
            break;
    }
    if (best != NULL)
        split_names(head, best, best_line, comment);
}
