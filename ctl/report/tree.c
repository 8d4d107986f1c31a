/* Report section: the model tree of a federation's job. Rounds run to the right, and each
 * aggregation rule has a row. */
#include "common/robust/aggregate.h"
#include "ctl/report/sections.h"

#include <math.h>

enum {
    MAX_ROUNDS = 150, /* only the last ones are drawn */
    WIDTH = 1100,
    MARGIN = 84,
    ROW = 34,
    TICKS = 10,
};

struct canvas {
    GString *page;
    const fps_tree *tree;
    uint64_t first, last;                 /* rounds */
    int rows[FPS_AGGREGATE_RULES], count; /* 1 + each rule's row, or 0 */
};

static double x_of(const struct canvas *canvas, uint64_t round)
{
    return MARGIN + (WIDTH - 1.25 * MARGIN) * (double)(MAX(round, canvas->first) - canvas->first) /
                        (double)MAX(canvas->last - canvas->first, 1);
}

static struct fps_point position_of(const struct canvas *canvas, size_t tree_node)
{
    const struct fps_model_node *node = &canvas->tree->nodes.at[tree_node].model;
    return (struct fps_point){x_of(canvas, node->round),
                              ROW * (tree_node == 0 ? 0.5 : canvas->rows[node->rule] - 0.5)};
}

static void draw_frame(const struct canvas *canvas)
{
    int height = ROW * canvas->count;
    fps_html(canvas->page,
             "<svg class='plot' viewBox='0 0 %d %d' role='img' aria-label='the tree of models'>",
             WIDTH, height + ROW);
    for (size_t rule = 0; rule < FPS_AGGREGATE_RULES; rule++)
        if (canvas->rows[rule] > 0)
            fps_html(canvas->page, "<text x='0' y='%d'>%s</text>", ROW * canvas->rows[rule] - 13,
                     fps_aggregate_names[rule]);
    fps_html(canvas->page, "<text x='0' y='%d'>round</text>", height + ROW / 2);
    for (uint64_t round = canvas->first; round <= canvas->last;
         round += (canvas->last - canvas->first) / 2 / TICKS + 1)
        fps_html(canvas->page, "<text x='%.1f' y='%d' text-anchor='middle'>%s</text>",
                 x_of(canvas, round), height + ROW / 2, fps_figure_count((double)round).text);
}

static void draw_edge(const struct canvas *canvas, size_t tree_node, const char *css_class)
{
    struct fps_point to = position_of(canvas, tree_node);
    struct fps_point from = position_of(canvas, canvas->tree->nodes.at[tree_node].parent);
    double middle = (from.x + to.x) / 2;
    fps_html(canvas->page, "<path class='line %s' d='M%.1f %.1fC%.1f %.1f %.1f %.1f %.1f %.1f'/>",
             css_class, from.x, from.y, middle, from.y, middle, to.y, to.x, to.y);
}

static void draw_node(const struct canvas *canvas, size_t index, const char *css_class)
{
    const struct fps_tree_node *tree_node = &canvas->tree->nodes.at[index];
    struct fps_point at = position_of(canvas, index);
    fps_html(canvas->page,
             "<circle class='%s' fill='currentColor' cx='%.1f' cy='%.1f' r='%d'><title>%s · round "
             "%s · %zu updates · loss change %s</title></circle>",
             css_class, at.x, at.y, tree_node->was_head ? 4 : 3, fps_job_id(&tree_node->id).hex,
             fps_figure_count((double)tree_node->model.round).text, tree_node->updates,
             fps_figure_number(tree_node->change).text);
}

static void draw(struct canvas *canvas)
{
    const fps_tree *tree = canvas->tree;
    g_autofree const char **css_classes = g_new(const char *, tree->nodes.count);
    for (size_t tree_node = 0; tree_node < tree->nodes.count; tree_node++) {
        css_classes[tree_node] = tree->nodes.at[tree_node].was_head ? "c1" : "faint";
        if (tree_node > 0 && canvas->rows[tree->nodes.at[tree_node].model.rule] == 0)
            canvas->rows[tree->nodes.at[tree_node].model.rule] = ++canvas->count;
    }
    for (size_t tree_node = tree->head; tree_node != FPS_NO_NODE;
         tree_node = tree->nodes.at[tree_node].parent)
        css_classes[tree_node] = "c0";
    canvas->count = MAX(canvas->count, 1);
    draw_frame(canvas);
    for (size_t tree_node = 1; tree_node < tree->nodes.count; tree_node++)
        if (tree->nodes.at[tree_node].model.round > canvas->first)
            draw_edge(canvas, tree_node, css_classes[tree_node]);
    for (size_t tree_node = 0; tree_node < tree->nodes.count; tree_node++)
        if (tree->nodes.at[tree_node].model.round >= canvas->first)
            draw_node(canvas, tree_node, css_classes[tree_node]);
    fps_html(canvas->page, "</svg>");
}

void fps_section_tree(GString *page, const fps_report_data *report)
{
    const fps_tree *tree = report->tree;
    if (tree == NULL || tree->head == FPS_NO_NODE)
        return;
    size_t stays = 0, returns = 0, head = 0;
    FPS_EACH (round, tree->rounds) {
        stays += round->head == head;
        returns += round->rolled_back;
        head = round->head;
    }
    uint64_t last = tree->nodes.at[tree->nodes.count - 1].model.round;
    struct canvas canvas = {page, tree, last - MIN(last, MAX_ROUNDS), .last = last};
    fps_html(page,
             "<p>In each round the sites vote among the head and its children. Of %zu votes, %zu "
             "kept the head and %zu returned to an ancestor. The last head is %s.%s</p>"
             "<div class='legend'>",
             tree->rounds.count, stays, returns, fps_job_id(&tree->latest->head).hex,
             canvas.first > 0 ? " Only the last rounds are drawn." : "");
    fps_html_legend_entry(page, "c0", "the head and its ancestors");
    fps_html_legend_entry(page, "c1", "heads that were given up");
    fps_html_legend_entry(page, "faint", "outvoted");
    fps_html(page, "</div>");
    draw(&canvas);
}
