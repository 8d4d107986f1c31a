#include "ctl/stream/parser.h"

#include "ctl/stream/tail.h"

#include <math.h>

static void apply_binding(struct fps_stream_parser *parser, const fps_head *head)
{
    parser->layout.min_fields = parser->layout.max_fields = parser->binding.width;
    fps_series_request_values(parser->format, &parser->binding, head, parser->requests);
    parser->has_readings = false;
}

void fps_stream_parser_start(struct fps_stream_parser *parser)
{
    parser->layout = fps_numbers_layout(parser->input);
    parser->layout.dialect.separator = parser->format->separator;
    if (parser->format->decimal_comma)
        parser->layout.decimal = FPS_DECIMAL_COMMA;
    fps_series_bind(parser->format, NULL, &parser->binding, NULL);
    apply_binding(parser, &(fps_head){.input = parser->input, .layout = parser->layout});
}

static bool has_reading(char *const *names)
{
    for (; *names != NULL; names++)
        if (fps_field_is_number(fps_text_field(*names)) ||
            fps_field_is_date(fps_text_field(*names)))
            return true;
    return false;
}

/* A header has the name of the label or of the time, or nothing but words if the job's input had no
 * header. It may use another separator than that did. A bad record that only happens to hold the
 * name keeps its `error`. */
static enum fps_line_kind try_as_header(struct fps_stream_parser *parser,
                                        const struct fps_text_block *block, GError **error)
{
    const char *label = parser->format->values.at->name;
    g_auto(fps_known_columns) known = {0};
    const char *time = parser->format->time.name != NULL ? parser->format->time.name : label;
    if (label != NULL) {
        fps_known_columns_add(&known, label);
        fps_known_columns_add(&known, time);
    }
    struct fps_input input = *parser->input;
    input.header = FPS_HEADER_DETECT;
    g_auto(fps_head) head = {"", &input, &fps_any_columns, .known = label != NULL ? &known : NULL};
    struct fps_series_binding binding;
    if (!fps_head_detect(&head, *block, NULL) || head.names == NULL ||
        (label == NULL ? head.width != parser->format->width
                       : MIN(fps_names_find(head.names, label), fps_names_find(head.names, time)) ==
                             FPS_NO_COLUMN) ||
        (!fps_series_bind(parser->format, head.names, &binding, NULL) && has_reading(head.names)))
        return FPS_LINE_BAD;
    g_clear_error(error);
    parser->layout.dialect.separator = head.layout.dialect.separator;
    if (!fps_series_bind(parser->format, head.names, &parser->binding, error))
        return FPS_LINE_FATAL;
    apply_binding(parser, &head);
    return FPS_LINE_EMPTY;
}

/* The units are those of the history, or else of the first record that is good. */
static void find_units(struct fps_stream_parser *parser, const struct fps_record *record)
{
    for (size_t i = 0; i < parser->format->values.count; i++) {
        struct fps_column_request *request = &parser->requests[i];
        struct fps_amount amount;
        if (fps_amount_parse(fps_record_field(record, request->position), &amount))
            g_strlcpy(request->notation.unit, amount.has_unknown_unit ? "" : amount.unit,
                      FPS_UNIT_BYTES);
        fps_series_keep_unit(&parser->format->values.at[i], request);
    }
}

static void settle_century(const struct fps_stream_parser *parser, const struct fps_record *record,
                           double *time)
{
    const fps_series_format *format = parser->format;
    unsigned traits = 0;
    if (format->time_kind == FPS_TIME_DATE)
        fps_series_time_of(format, &parser->binding, record, format->date_order, &traits);
    if (traits & FPS_DATE_HAS_SHORT_YEAR)
        *time = fps_add_centuries(*time, fps_centuries_to_follow(*time, parser->last_time));
}

static bool take_record(struct fps_stream_parser *parser, const struct fps_record *record,
                        double *reading, GError **error)
{
    if (!fps_layout_check_record(&parser->layout, record, error))
        return false;
    if (!parser->has_readings)
        find_units(parser, record);
    g_auto(fps_column_batch) batch;
    fps_column_batch_start(&batch, parser->requests, parser->format->values.count,
                           parser->input->missing);
    fps_column_batch_add(&batch, record, NULL);
    fps_column_batch_decode(&batch);
    if (batch.errors[0] != NULL) {
        g_propagate_error(error, g_steal_pointer(&batch.errors[0]));
        return false;
    }
    parser->has_readings = true;
    if (!fps_series_take_row(parser->format, &parser->binding, &parser->layout, &batch, 0, reading,
                             error))
        return false;
    settle_century(parser, record, reading);
    return true;
}

/* A line of JSON has its own names. */
static bool take_object(const struct fps_stream_parser *parser, const struct fps_text_block *block,
                        double *reading, GError **error)
{
    struct fps_stream_parser own = *parser;
    g_auto(fps_head) head = {"", parser->input, .spec = &fps_any_columns};
    if (!fps_head_detect(&head, *block, error) ||
        !fps_series_bind(own.format, head.names, &own.binding, error))
        return false;
    apply_binding(&own, &head);
    return take_record(&own, head.sample.records.at, reading, error);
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

    size_t length = g_string_append_c(line, '\n')->len;
    g_string_append_len(line, (char[FPS_PADDING_BYTES]){0}, FPS_PADDING_BYTES);
    struct fps_text_block block = {line->str, line->str + length, 1};
    if (*line->str == '{' && fps_json_lines_detect(&block))
        return take_object(parser, &block, reading, error) &&
                       is_unambiguous(parser, *reading, error)
                   ? FPS_LINE_READING
                   : FPS_LINE_BAD;
    g_auto(fps_tokenizer) tokenizer;
    fps_tokenizer_start(&tokenizer, &parser->layout.dialect, &block);
    if (!fps_tokenizer_next(&tokenizer))
        return FPS_LINE_EMPTY;
    if (!take_record(parser, &tokenizer.record, reading, error))
        return try_as_header(parser, &block, error);
    return is_unambiguous(parser, *reading, error) ? FPS_LINE_READING : FPS_LINE_BAD;
}
