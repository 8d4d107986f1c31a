#include "tests/support/data/table_forms.h"

#include "common/base/json.h"

static const struct {
    const char *extension;
    char separator;
} forms[TABLE_FORMS] = {
    [FORM_COMMAS] = {"csv", ','},       [FORM_TABS] = {"tsv", '\t'},
    [FORM_JSON_LINES] = {"jsonl", ','}, [FORM_SEMICOLONS] = {"csv", ';'},
    [FORM_BARS] = {"psv", '|'},
};

static void append_member(GString *text, const char *name, const char *cell)
{
    g_autoptr(json_t) value = json_loads(cell, JSON_DECODE_ANY, NULL);
    const char *quote = value == NULL && *cell != '\0' ? "\"" : "";
    g_string_append_printf(text, "\"%s\": %s%s%s", name, quote, *cell != '\0' ? cell : "null",
                           quote);
}

static void append_line(GString *text, char **names, const char *line, enum table_form form,
                        const unsigned *order)
{
    g_auto(GStrv) cells = g_strsplit(line, "\t", -1);
    g_string_append(text, form == FORM_JSON_LINES ? "{" : "");
    for (unsigned i = 0; names[i] != NULL; i++) {
        unsigned column = order != NULL ? order[i] : i;
        const char *quote = strchr(cells[column], forms[form].separator) != NULL ? "\"" : "";
        if (i > 0)
            g_string_append_c(text, forms[form].separator);
        if (form == FORM_JSON_LINES)
            append_member(text, names[column], cells[column]);
        else
            g_string_append_printf(text, "%s%s%s", quote, cells[column], quote);
    }
    g_string_append(text, form == FORM_JSON_LINES ? "}\n" : "\n");
}

const char *table_form_write(const char *stem, const char *table, enum table_form form,
                             const unsigned *order)
{
    g_auto(GStrv) lines = g_strsplit(table, "\n", -1);
    g_auto(GStrv) names = g_strsplit(lines[0], "\t", -1);
    g_autoptr(GString) text = g_string_new(NULL);
    for (char **line = lines + (form == FORM_JSON_LINES); **line != '\0'; line++)
        append_line(text, names, *line, form, order);
    return test_write(test_format("%s.%s", stem, forms[form].extension), text->str);
}
