#include "common/input/formats/graph/plain_edges.h"

/* Reads a numeric id at `at`. Returns what follows it, or NULL if there is none. */
static inline const char *parse_numeric_id(const char *at, uint32_t *temp_id)
{
    uint64_t word = fps_load64(at);
    uint64_t others = fps_word_non_digits(word);
    size_t size = others != 0 ? (unsigned)__builtin_ctzll(others) / 8 : sizeof word;
    if (size == 0)
        return NULL;
    *temp_id = fps_word_value(word, size);
    return fps_is_numeric_id(at, size, *temp_id) ? at + size : NULL;
}

void fps_plain_edges_parse(void *state, const struct fps_layout *layout,
                           struct fps_text_block *text)
{
    struct fps_arc_buffer *arcs = state;
    if (arcs->next == arcs->end)
        return;
    char separator = layout->dialect.separator[0];
    uint32_t *arc = arcs->next;
    const char *line = text->start;
    for (; arc != arcs->end && line < text->end; arc += 2) {
        const char *at = parse_numeric_id(line, &arc[0]);
        if (at == NULL || *at != separator || (at = parse_numeric_id(at + 1, &arc[1])) == NULL)
            break;
        if (*at != '\n' && (*at != '\r' || *++at != '\n'))
            break;
        line = at + 1;
    }
    size_t words = (size_t)(arc - arcs->next);
    fps_lookups_mark(&arcs->lookups, arcs->next, words);
    arcs->next = arc;
    text->start = line;
    text->line += words / 2;
}

bool fps_plain_edges_apply(const fps_head *head, size_t source, size_t target)
{
    return head->width == 2 && head->keys == NULL && source == 0 && target == 1 &&
           strlen(head->layout.dialect.separator) == 1 && head->input->missing == NULL &&
           head->input->comment == NULL &&
           (head->layout.header == NULL || !g_ascii_isdigit(*head->layout.header[0])) &&
           head->profiles[0].integers > 0 && head->profiles[1].integers > 0 &&
           head->profiles[0].min < FPS_NUMERIC_ID_LIMIT;
}
