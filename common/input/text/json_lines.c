#include "common/input/text/json_lines.h"

#include "common/input/text/json_object.h"
#include "common/input/text/tokenizer.h"

struct splitter {
    fps_tokenizer *tokenizer;
    struct fps_field line;
};

bool fps_json_lines_detect(const struct fps_text_block *head)
{
    for (const char *at = head->start;;) {
        struct fps_field line = fps_json_take_line(head, &at);
        g_autoptr(json_t) object = line.size > 0 ? fps_json_object_parse(line) : NULL;
        if (object == NULL || json_object_size(object) > 0)
            return object != NULL;
    }
}

static void append_scalar(GString *text, const json_t *value, struct fps_field line)
{
    struct fps_field number = {0};
    if (json_is_string(value))
        g_string_append(text, json_string_value(value));
    else if (json_is_boolean(value))
        g_string_append(text, json_is_true(value) ? "true" : "false");
    else if (json_is_integer(value) &&
             fps_json_take_number(line.text + json_integer_value(value), &number) != NULL)
        g_string_append_len(text, number.text, (gssize)number.size);
}

static void fail_key(fps_tokenizer *tokenizer, const char *key, const char *cause)
{
    tokenizer->record.error = cause;
    tokenizer->record.fields[tokenizer->record.count - 1] =
        fps_tokenizer_keep(tokenizer, g_string_assign(tokenizer->scratch, key));
}

static void set_field(const struct fps_json_walk *walk, json_t *value,
                      G_GNUC_UNUSED size_t array_bytes)
{
    const struct splitter *s = walk->context;
    fps_tokenizer *tokenizer = s->tokenizer;
    struct fps_record *record = &tokenizer->record;
    const struct fps_json_key *key = fps_json_keys_get(tokenizer->dialect.keys, walk->key->str);
    if (record->error != NULL || json_is_null(value))
        return;
    if (key == NULL && tokenizer->dialect.refuses_new_keys)
        fail_key(tokenizer, walk->key->str,
                 "is a key that the first records lack; add it to the first as null, or list the "
                 "others in input.columns.features");
    else if (key != NULL && record->fields[key->column].size > 0)
        fail_key(tokenizer, walk->key->str,
                 "names the same column as another key of its line; rename one of them");
    if (key == NULL || record->error != NULL)
        return;
    GString *text = g_string_truncate(tokenizer->scratch, 0);
    append_scalar(text, value, s->line);
    for (size_t i = 0; i < json_array_size(value); i++)
        append_scalar(g_string_append(text, i > 0 ? " " : ""), json_array_get(value, i), s->line);
    g_string_truncate(text, strlen(g_strstrip(text->str)));
    record->fields[key->column] = fps_tokenizer_keep(tokenizer, text);
}

void fps_json_lines_split(fps_tokenizer *tokenizer, struct fps_field line)
{
    struct fps_record *record = &tokenizer->record;
    if (fps_json_lines_split_flat(tokenizer, line))
        return;
    for (size_t column = 0; column < record->count; column++)
        record->fields[column] = (struct fps_field){line.text, 0};
    g_autoptr(json_t) object = fps_json_object_parse(line);
    if (object != NULL) {
        fps_json_object_walk(object, set_field, &(struct splitter){tokenizer, line});
        return;
    }
    record->fields[0] = line;
    record->count = 1;
    record->error = "is not one JSON object with distinct keys";
}
