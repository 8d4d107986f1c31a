#include "ctl/commands/predict/output.h"

#include "apps/lib/tsv.h"
#include "common/base/log.h"
#include "common/base/text.h"

#include <inttypes.h>
#include <stdlib.h>

static json_t *cell_json(char *cell, bool is_text)
{
    if (is_text)
        return fps_json_text(fps_tsv_unescape(cell, NULL) ? cell : NULL);
    json_t *number = json_loads(cell, JSON_DECODE_ANY, NULL);
    return number != NULL ? number : fps_json_real(g_ascii_strtod(cell, NULL));
}

/* Probabilities get an object of their own, because a class may have any name. */
static json_t *line_json(char *const *columns, char *const *cells, bool probabilities)
{
    static const char *const texts[] = {"id", "user", "item", "label", NULL};
    json_t *object = json_object(), *classes = probabilities ? json_object() : NULL;
    for (size_t i = 0; columns[i] != NULL && cells[i] != NULL; i++) {
        bool is_class = probabilities && i > 0;
        json_object_set_new(is_class ? classes : object, columns[i],
                            cell_json(cells[i], !is_class && g_strv_contains(texts, columns[i])));
    }
    if (probabilities)
        json_object_set_new(object, "probabilities", classes);
    return object;
}

struct printer {
    bool is_json, probabilities;
    GStrv columns;
    uint64_t printed;
};

/* `line` has no line end, and is NULL for a skipped record. */
static void print_line(struct printer *printer, const char *line)
{
    if (printer->is_json) {
        g_assert(line == NULL || printer->columns != NULL);
        g_auto(GStrv) cells = line != NULL ? g_strsplit(line, "\t", -1) : NULL;
        g_autofree char *text =
            line != NULL ? fps_json_line(line_json(printer->columns, cells, printer->probabilities))
                         : NULL;
        printf("%s\n  %s", printer->printed > 0 ? "," : "", text != NULL ? text : "null");
    } else {
        puts(line != NULL ? line : "");
    }
    printer->printed++;
}

static void print_header(struct printer *printer, const char *line)
{
    printer->columns = g_strsplit(line, "\t", -1);
    for (char **column = printer->columns; *column != NULL; column++)
        fps_tsv_unescape(*column, NULL);
    if (!printer->is_json)
        puts(line);
}

/* `skips` is NULL if the lines do not stand for records. */
static void print_lines(const struct fps_predict_request *request, bool is_json,
                        const fps_skip_log *skips)
{
    struct printer printer = {is_json, .probabilities = request->probabilities};
    g_autofree char *line = NULL;
    size_t capacity = 0;
    uint64_t kept = 0;
    fputs(is_json ? "[" : "", stdout);
    rewind(request->out);
    for (ssize_t length; (length = getline(&line, &capacity, request->out)) > 0;) {
        line[length - 1] = '\0';
        if (request->header && printer.columns == NULL) {
            print_header(&printer, line);
            continue;
        }
        while (skips != NULL && printer.printed + 1 < fps_skip_log_number(skips, kept))
            print_line(&printer, NULL);
        print_line(&printer, line);
        kept++;
    }
    while (skips != NULL && printer.printed < kept + fps_skip_log_count(skips))
        print_line(&printer, NULL);
    fputs(is_json ? "\n]\n" : "", stdout);
    g_strfreev(printer.columns);
}

/* With --top a line stands for an item, and in the format `uci` a record is a word's count. */
static void print_predictions(const struct fps_predict_request *request, bool is_json)
{
    const fps_skip_log *skips = fps_source_skips(request->source);
    bool is_by_record =
        request->top == 0 && strcmp(fps_source_input(request->source)->format, "uci") != 0;
    uint64_t count = fps_skip_log_count(skips);
    print_lines(request, is_json, is_by_record ? skips : NULL);
    if (count > 0)
        fps_log("skipped %" PRIu64 " bad record%s%s; --set input.on_error=fail shows the first",
                count, fps_plural(count),
                is_by_record ? ", leaving an empty prediction for each" : "");
}

bool fps_predict_buffered(struct fps_predict_request request, bool is_json, GError **error)
{
    request.header |= is_json;
    if ((request.out = tmpfile()) == NULL)
        return fps_fail_errno(error, FPS_FAILED, "cannot create a temporary file");
    bool ok = request.job->app->predict(&request, error);
    if (ok)
        print_predictions(&request, is_json);
    fclose(request.out);
    return ok && ((fflush(stdout) == 0 && !ferror(stdout)) ||
                  fps_fail_errno(error, FPS_FAILED, "cannot write the predictions"));
}
