#include "common/input/formats/graph/id_lists.h"

static bool ends_with_colon(struct fps_field id)
{
    return id.size > 1 && id.text[id.size - 1] == ':';
}

/* As in "(1, 2)" and "[1, 2]", which Python prints. */
static bool opens_bracket(struct fps_field id)
{
    return id.size > 1 && (*id.text == '(' || *id.text == '[') &&
           memchr(id.text, *id.text == '(' ? ')' : ']', id.size) == NULL;
}

static bool is_list(struct fps_field cell, GHashTable *sources)
{
    static const char marks[] = ",;|";
    g_autofree char *text = g_strndup(cell.text, cell.size);
    if (strpbrk(text, marks) == NULL || g_hash_table_contains(sources, text))
        return false;
    g_auto(GStrv) parts = g_strsplit_set(g_strdelimit(text, "[]{}'\"", ' '), marks, 0);
    for (char **part = parts; *part != NULL; part++)
        if (!g_hash_table_contains(sources, g_strstrip(*part)))
            return false;
    return true;
}

bool fps_graph_check_no_lists(const fps_head *head, size_t source, size_t target, GError **error)
{
    if (head->input->separator != NULL || head->keys != NULL)
        return true;
    g_autoptr(GHashTable) sources = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t colons = 0, brackets = 0;
    FPS_EACH (record, head->sample.records) {
        struct fps_field id = fps_record_field(record, source);
        colons += ends_with_colon(id);
        brackets += opens_bracket(record->fields[0]);
        g_hash_table_add(sources, g_strndup(id.text, id.size - ends_with_colon(id)));
    }
    if (2 * brackets > head->sample.records.count)
        return fps_fail(error, FPS_INVALID,
                        "the lines are in brackets; remove those, or if they are part of the ids, "
                        "set input.separator");
    FPS_EACH (record, head->sample.records)
        if (is_list(fps_record_field(record, target), sources))
            return fps_fail(error, FPS_INVALID,
                            "\"%s\" looks like a list of vertices; write one edge on each line, or "
                            "if it is an id, set input.separator",
                            fps_field_excerpt(fps_record_field(record, target)).text);
    return head->spec->is_ragged || colons == 0 || colons < head->sample.records.count ||
           fps_fail(error, FPS_INVALID,
                    "each source ends with a colon; set input.format to \"adjacency\", or if the "
                    "colon is part of the id, set input.separator");
}
