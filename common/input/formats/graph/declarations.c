#include "common/input/formats/graph/declarations.h"

#define COMMENT "^\\x{feff}?[ \\t]*[#%]+[ \\t]*"

/* A comment that only mentions the word, as in "the undirected version is...", declares nothing. */
#define UNDIRECTED                                                                                 \
    COMMENT "(sym\\b|undirected\\b|.*\\(undirected[,)]|"                                           \
            "(this|it|the (graph|network|edges)) (is|are) (an )?undirected\\b|(graph |network "    \
            ")?(type|format)?[ \\t]*[:=][ \\t]*undirected|"                                        \
            "directed[ \\t]*[:=][ \\t]*(false|no|0))(?![ \\t]*[:=][ \\t]*(false|no|0))"
#define BIPARTITE COMMENT "(bip\\b|bipartite( graph| network)?[ \\t]*(\\r?$|[:,(]))"

struct fps_graph_declarations fps_graph_declarations_of(const struct fps_text_block *preamble)
{
    g_autofree char *text = g_strndup(preamble->start, (size_t)(preamble->end - preamble->start));
    GRegexCompileFlags flags = G_REGEX_CASELESS | G_REGEX_MULTILINE;
    if (strpbrk(text, "#%") == NULL)
        return (struct fps_graph_declarations){0};
    return (struct fps_graph_declarations){g_regex_match_simple(UNDIRECTED, text, flags, 0),
                                           g_regex_match_simple(BIPARTITE, text, flags, 0)};
}
