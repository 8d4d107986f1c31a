/* Detects the separator of a CSV file. */
#include "common/input/formats/csv/head.h"

static const char *const separators[] = {",", "\t", ";", "|", " ", NULL};

size_t fps_csv_usual_width(const struct fps_record_sample *sample, size_t first, double *share)
{
    const struct fps_record *records = sample->records.at;
    size_t width = 0, max = 0, count = sample->records.count;
    for (size_t i = first; i < count; i++) {
        size_t alike = 0;
        for (size_t j = i; j < count; j++)
            alike += records[j].written == records[i].written && records[j].error == NULL;
        if (alike > max || (alike == max && records[i].written > width)) {
            max = alike;
            width = records[i].written;
        }
    }
    *share = (double)max / (double)MAX(count - first, 1);
    return width;
}

/* A wrong separator leaves the right one inside the cells. */
static double cell_score(struct fps_field field)
{
    if (fps_field_is_number(field))
        return 4;
    for (size_t i = 0; i < field.size; i++)
        if (strchr("\t,;|\"", field.text[i]) != NULL)
            return 1;
    return 3;
}

static double separator_score(const struct fps_dialect *dialect, const struct fps_text_block *text)
{
    g_auto(fps_record_sample) sample;
    fps_record_sample_take(&sample, dialect, text);
    double share = 0, total = 0, cells = 0;
    if (fps_csv_usual_width(&sample, 0, &share) < 2)
        return 0;
    FPS_EACH (record, sample.records) {
        for (size_t column = 0; column < record->count; column++)
            total += cell_score(record->fields[column]);
        cells += (double)record->count;
    }
    return share * total / cells;
}

/* Excel may name the separator on a line of its own, which this passes. */
static const char *take_announced(struct fps_text_block *text)
{
    if (text->end - text->start < (ptrdiff_t)sizeof "sep=,")
        return NULL;
    const char *at = text->start + (memcmp(text->start, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    for (const char *const *mark = separators; *mark != NULL; mark++) {
        if (strncmp(at, "sep=", 4) == 0 && at[4] == **mark && (at[5] == '\r' || at[5] == '\n')) {
            text->start = strchr(at, '\n') + 1;
            text->line++;
            return *mark;
        }
    }
    return NULL;
}

/* A single column has no separator, so its cells may hold spaces and commas. */
static bool is_one_known_column(const fps_csv_head *head, const struct fps_text_block *text)
{
    g_auto(fps_record_sample) sample;
    fps_record_sample_take(
        &sample, &(struct fps_dialect){"\t", .comments = head->layout.dialect.comments}, text);
    const struct fps_record *top = sample.records.at;
    if (sample.records.count == 0 || top->written > 1)
        return false;
    g_autofree char *name = g_strndup(top->fields->text, top->fields->size);
    const char *text_name = head->input->columns.text.name;
    return text_name != NULL ? g_ascii_strcasecmp(name, text_name) == 0
                             : head->known != NULL && head->known->has_header &&
                                   fps_column_set_find(head->known, name) != FPS_NO_COLUMN;
}

static const char *find_separator(const fps_csv_head *head, const struct fps_text_block *text)
{
    if (is_one_known_column(head, text))
        return "\t";
    struct fps_dialect dialect = head->layout.dialect;
    const char *best = separators[0];
    double max = 0;
    for (const char *const *mark = separators; *mark != NULL; mark++) {
        dialect.separator = *mark;
        double score = separator_score(&dialect, text);
        if (score > max) {
            max = score;
            best = *mark;
        }
    }
    return best;
}

const char *fps_csv_separator(const fps_csv_head *head, struct fps_text_block *text)
{
    const char *announced = take_announced(text);
    if (head->input->separator != NULL)
        return head->input->separator;
    return announced != NULL ? announced : find_separator(head, text);
}
