#include "ctl/stream/parser.h"

#include "ctl/stream/tail.h"

#include <math.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

void fps_stream_parser_start(struct fps_stream_parser *parser)
{
    parser->layout = fps_numbers_layout(parser->input);
    parser->layout.dialect.separator = parser->format->separator;
    parser->layout.decimal_comma = parser->format->decimal_comma;
    fps_series_bind(parser->format, NULL, &parser->binding, NULL);
}

/* A header has the label's name, or nothing but words if the job's input had no header. */
static bool is_header(const struct fps_stream_parser *parser, const struct fps_record *record)
{
    const char *label = parser->format->values.at->name;
    size_t words = 0;
    for (size_t i = 0; i < record->count; i++) {
        struct fps_field field = record->fields[i];
        if (label != NULL && fps_field_among_any_case(field, FPS_WORDS(label)))
            return !fps_field_is_number(field);
        words +=
            field.size > 0 && g_ascii_isalpha(*field.text) && !fps_field_is_missing_marker(field);
    }
    return label == NULL && words == parser->format->width && words == record->count;
}

static bool has_reading(const struct fps_record *record)
{
    for (size_t i = 0; i < record->count; i++)
        if (fps_field_is_number(record->fields[i]) || fps_field_is_date(record->fields[i]))
            return true;
    return false;
}

/* A bad record that only happens to contain the label's name keeps its `error`. */
static enum fps_line_kind apply_header(struct fps_stream_parser *parser,
                                       const struct fps_record *record,
                                       const struct fps_dialect *dialect, GError **error)
{
    g_auto(GStrv) names = g_new0(char *, record->count + 1);
    for (size_t i = 0; i < record->count; i++)
        names[i] = g_strndup(record->fields[i].text, record->fields[i].size);
    struct fps_series_binding binding;
    if (!fps_series_bind(parser->format, names, &binding, NULL) && has_reading(record))
        return FPS_LINE_BAD;
    g_clear_error(error);
    parser->layout.dialect = *dialect;
    return fps_series_bind(parser->format, names, &parser->binding, error) ? FPS_LINE_EMPTY
                                                                           : FPS_LINE_FATAL;
}

/* A header may use another separator than the job's input did. */
static enum fps_line_kind try_as_header(struct fps_stream_parser *parser,
                                        const struct fps_text_block *block, GError **error)
{
    const char *const separators[] = {parser->layout.dialect.separator, ",", "\t", ";", "|"};
    for (size_t i = 0; i < (parser->input->separator != NULL ? 1 : G_N_ELEMENTS(separators)); i++) {
        struct fps_dialect dialect = parser->layout.dialect;
        dialect.separator = separators[i];
        g_auto(fps_tokenizer) tokenizer;
        fps_tokenizer_start(&tokenizer, &dialect, block);
        if (fps_tokenizer_next(&tokenizer) && is_header(parser, &tokenizer.record))
            return apply_header(parser, &tokenizer.record, &dialect, error);
    }
    return FPS_LINE_BAD;
}

/* If the dates of the job's input begin with the year, it has not shown how to read 01/02/2026. */
static bool is_unambiguous(const struct fps_stream_parser *parser, double time, GError **error)
{
    return parser->format->time_kind == FPS_TIME_NONE || !isnan(time) ||
           fps_fail(error, FPS_INVALID,
                    "its date could have either the day or the month first; set params.dates");
}

enum fps_line_kind fps_stream_parser_parse(struct fps_stream_parser *parser, GString *line,
                                           double *reading, GError **error)
{
    if (line->len > FPS_MAX_STREAM_LINE_BYTES || !g_utf8_validate_len(line->str, line->len, NULL)) {
        fps_set_error(error, FPS_INVALID, "the line is %s",
                      line->len > FPS_MAX_STREAM_LINE_BYTES ? "longer than 1 MiB"
                                                            : "not UTF-8 text");
        return FPS_LINE_BAD;
    }
    size_t skipped = g_str_has_prefix(line->str, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    size_t length = g_string_append_c(line, '\n')->len;
    g_string_append_len(line, (char[FPS_PADDING_BYTES]){0}, FPS_PADDING_BYTES);
    struct fps_text_block block = {line->str + skipped, line->str + length, 1};
    g_auto(fps_tokenizer) tokenizer;
    fps_tokenizer_start(&tokenizer, &parser->layout.dialect, &block);
    if (!fps_tokenizer_next(&tokenizer))
        return FPS_LINE_EMPTY;
    if (tokenizer.record.error != NULL)
        fps_set_error(error, FPS_INVALID, "%s", tokenizer.record.error);
    else if (fps_series_parse_record(parser->format, &parser->binding, parser->input,
                                     &parser->layout, &tokenizer.record, reading, error))
        return is_unambiguous(parser, *reading, error) ? FPS_LINE_READING : FPS_LINE_BAD;
    return try_as_header(parser, &block, error);
}
