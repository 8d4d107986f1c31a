#include "tests/bench/support/chart.h"

enum {
    WIDTH = 720,
    MARGIN = 16,
    PLOT_LEFT = 130,
    PLOT_WIDTH = 530,
    TOP = 62,
    BAR = 11,
    HEADING = 24,
    GAP = 8,
};

static const char *const colours[CHART_SERIES] = {"#0b6bcb", "#9aa5b1", "#e08a1e", "#5aa469"};

static void add_text(GString *svg, double x, int y, const char *style, const char *text)
{
    g_autofree char *escaped = g_markup_escape_text(text, -1);
    g_string_append_printf(svg, "<text x=\"%.0f\" y=\"%d\" %s>%s</text>\n", x, y, style, escaped);
}

static void add_box(GString *svg, int x, int y, double width, const char *colour)
{
    g_string_append_printf(svg,
                           "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>\n",
                           x, y, width, BAR - 1, colour);
}

/* Returns where the next group starts. */
static int add_group(GString *svg, const struct chart_group *group, int y, double max)
{
    add_text(svg, PLOT_LEFT - GAP, y + 2 * BAR + 4, "text-anchor=\"end\"", group->label);
    for (size_t s = 0; s < CHART_SERIES; s++, y += BAR) {
        double width = PLOT_WIDTH * MIN(group->values[s] / max, 1);
        g_autofree char *value = g_strdup_printf("%.2f", group->values[s]);
        add_box(svg, PLOT_LEFT, y, width, colours[s]);
        add_text(svg, PLOT_LEFT + width + 4, y + BAR - 2,
                 s == 0 ? "font-size=\"10\" font-weight=\"bold\"" : "font-size=\"10\"", value);
    }
    return y + GAP;
}

char *chart_svg(const char *title, const char *const series[CHART_SERIES],
                const struct chart_group *groups, size_t count, double max)
{
    g_autoptr(GString) body = g_string_new(NULL);
    add_text(body, MARGIN, 26, "font-size=\"15\" font-weight=\"bold\"", title);
    for (int s = 0; s < CHART_SERIES; s++) {
        add_box(body, MARGIN + 100 * s, 40, BAR - 1, colours[s]);
        add_text(body, MARGIN + 100 * s + BAR + 4, 49, "", series[s]);
    }
    int y = TOP;
    for (size_t g = 0; g < count; g++) {
        if (g == 0 || g_strcmp0(groups[g].heading, groups[g - 1].heading) != 0) {
            add_text(body, MARGIN, y + HEADING - GAP, "font-weight=\"bold\"", groups[g].heading);
            y += HEADING;
        }
        y = add_group(body, &groups[g], y, max);
    }
    return g_strdup_printf("<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" "
                           "font-family=\"sans-serif\" font-size=\"12\" fill=\"#1f2933\">\n"
                           "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n%s</svg>\n",
                           WIDTH, y + GAP, body->str);
}
