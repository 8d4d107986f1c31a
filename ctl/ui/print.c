#include "ctl/ui/print.h"

#include "common/base/text.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_LINE "\r\x1b[K"

enum {
    MAX_COLUMNS = 12
};

struct fps_grid {
    GPtrArray *cells;
    guint columns;
    bool numeric[MAX_COLUMNS];
};

static atomic_bool progress_is_showing; /* global, as the terminal is */

G_GNUC_PRINTF(1, 0) static char *format_printable(const char *format, va_list args)
{
    g_autofree char *text = g_strdup_vprintf(format, args);
    return fps_text_printable(text);
}

/* Declares `text`: the variadic arguments after `format`, formatted and printable. */
#define FORMATTED(text)                                                                            \
    va_list args;                                                                                  \
    va_start(args, format);                                                                        \
    g_autofree char *(text) = format_printable(format, args);                                      \
    va_end(args)

void fps_print_json(json_t *value)
{
    g_autofree char *text = fps_json_pretty(value);
    puts(text);
    json_decref(value);
}

void fps_print_line(const char *format, ...)
{
    FORMATTED(text);
    puts(text);
}

void fps_print_field(const char *label, const char *format, ...)
{
    FORMATTED(text);
    printf("%-11s %s\n", label, text);
}

static int character_width(gunichar c)
{
    return g_unichar_iszerowidth(c) ? 0 : g_unichar_iswide(c) ? 2 : 1;
}

static int width_of(const char *text)
{
    int width = 0;
    for (; *text != '\0'; text = g_utf8_next_char(text))
        width += character_width(g_utf8_get_char(text));
    return width;
}

static int bytes_within(const char *text, int columns)
{
    const char *end = text;
    while (*end != '\0' && (columns -= character_width(g_utf8_get_char(end))) >= 0)
        end = g_utf8_next_char(end);
    return (int)(end - text);
}

char *fps_print_fit(const char *text, int columns)
{
    g_autofree char *printable = fps_text_printable(text);
    if (width_of(printable) <= columns)
        return g_steal_pointer(&printable);
    return g_strdup_printf("%.*s~", bytes_within(printable, columns - 1), printable);
}

fps_grid *fps_grid_new(const char *headings)
{
    fps_grid *grid = g_new0(fps_grid, 1);
    grid->cells = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) names = g_strsplit(headings, " ", MAX_COLUMNS);
    for (char **name = names; *name != NULL; name++) {
        grid->numeric[grid->columns++] = **name == '>';
        g_ptr_array_add(grid->cells, g_strdup(*name + (**name == '>')));
    }
    return grid;
}

void fps_grid_add(fps_grid *grid, const char *format, ...)
{
    FORMATTED(text);
    g_ptr_array_add(grid->cells, g_steal_pointer(&text));
}

void fps_grid_finish(fps_grid *grid, GString *text)
{
    int widths[MAX_COLUMNS] = {0};
    for (guint i = 0; i < grid->cells->len; i++)
        widths[i % grid->columns] = MAX(widths[i % grid->columns], width_of(grid->cells->pdata[i]));
    g_autoptr(GString) line = g_string_new(NULL);
    for (guint i = 0; i < grid->cells->len; i++) {
        guint column = i % grid->columns;
        const char *cell = grid->cells->pdata[i];
        int padding = widths[column] - width_of(cell);
        int before = grid->numeric[column] ? padding : 0;
        g_string_append_printf(line, "%*s%s%*s", before, "", cell, padding - before + 2, "");
        if (column + 1 == grid->columns) {
            g_string_append_printf(text, "%s\n", g_strchomp(line->str));
            g_string_truncate(line, 0);
        }
    }
    g_ptr_array_unref(grid->cells);
    g_free(grid);
}

void fps_grid_print(fps_grid *grid)
{
    g_autoptr(GString) text = g_string_new(NULL);
    fps_grid_finish(grid, text);
    fputs(text->str, stdout);
}

void fps_print_progress(const char *format, ...)
{
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) != 0 || g_strcmp0(g_getenv("TERM"), "dumb") == 0)
        return;
    FORMATTED(text);
    /* A line that wrapped could not be overwritten. */
    int width = (size.ws_col > 0 ? size.ws_col : 80) - 1;
    fprintf(stderr, ERASE_LINE "%.*s", bytes_within(text, width), text);
    progress_is_showing = true;
}

void fps_print_progress_end(void)
{
    if (atomic_exchange(&progress_is_showing, false))
        fputs(ERASE_LINE, stderr);
}
