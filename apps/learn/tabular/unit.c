/* A blob is a head and then the arrays of a view, each padded with zeros to 16 bytes. */
#include "apps/learn/tabular/unit.h"

#include <math.h>

enum form {
    SPARSE_ONES,
    SPARSE_FLOATS,
    DENSE_FLOATS,
    DENSE_BYTES,
    TEXT,
    FORMS,
};

struct head {
    uint32_t records, held_out, columns, form;
    uint64_t entries; /* all cells, if dense */
    float scale;
    uint32_t zero;
};

enum array {
    LABELS,
    FEATURES,
    STARTS,
    INDICES,
    VALUES,
    ARRAYS,
};

struct extents {
    size_t offsets[ARRAYS], sizes[ARRAYS], total_bytes;
};

static struct extents extents_of(const struct head *head)
{
    static const size_t value_bytes[FORMS] = {0, sizeof(float), sizeof(float), 1, 1};
    size_t rows = (size_t)head->records + head->held_out;
    size_t index_bytes = head->form < DENSE_FLOATS ? sizeof(uint32_t) : 0;
    struct extents extents = {
        .sizes = {[LABELS] = rows * sizeof(double),
                  [FEATURES] = head->columns * sizeof(uint32_t),
                  [STARTS] = (rows + 1) * (head->form == TEXT ? sizeof(uint32_t) : index_bytes),
                  [INDICES] = head->entries * index_bytes,
                  [VALUES] = head->entries * value_bytes[head->form]},
        .total_bytes = sizeof *head};
    for (size_t array = 0; array < ARRAYS; array++) {
        extents.offsets[array] = extents.total_bytes;
        extents.total_bytes += (extents.sizes[array] + 15) / 16 * 16;
    }
    return extents;
}

struct fps_examples fps_examples_view(const void *input)
{
    const struct head *head = input;
    struct extents extents = extents_of(head);
    const void *at[ARRAYS];
    for (size_t array = 0; array < ARRAYS; array++)
        at[array] = (const char *)input + extents.offsets[array];
    bool sparse = head->form < DENSE_FLOATS;
    return (struct fps_examples){
        .records = head->records,
        .held_out = head->held_out,
        .columns = head->columns,
        .features = at[FEATURES],
        .labels = at[LABELS],
        .starts = sparse || head->form == TEXT ? at[STARTS] : NULL,
        .indices = sparse ? at[INDICES] : NULL,
        .values = head->form == SPARSE_FLOATS || head->form == DENSE_FLOATS ? at[VALUES] : NULL,
        .bytes = head->form == DENSE_BYTES ? at[VALUES] : NULL,
        .scale = head->scale,
        .text = head->form == TEXT ? at[VALUES] : NULL,
    };
}

static struct head head_of(const struct fps_examples *examples)
{
    size_t rows = (size_t)examples->records + examples->held_out;
    struct head head = {examples->records, examples->held_out, examples->columns, .scale = 1};
    if (examples->starts != NULL) {
        head.form = examples->text != NULL     ? TEXT
                    : examples->values != NULL ? SPARSE_FLOATS
                                               : SPARSE_ONES;
        head.entries = examples->starts[rows];
    } else {
        head.form = examples->bytes != NULL ? DENSE_BYTES : DENSE_FLOATS;
        head.entries = rows * examples->columns;
    }
    if (head.form == DENSE_BYTES)
        head.scale = examples->scale;
    return head;
}

GBytes *fps_examples_pack(const struct fps_examples *examples)
{
    struct head head = head_of(examples);
    struct extents extents = extents_of(&head);
    const void *from[ARRAYS] = {examples->labels, examples->features, examples->starts,
                                examples->indices,
                                head.form == TEXT          ? examples->text
                                : head.form == DENSE_BYTES ? (const void *)examples->bytes
                                                           : examples->values};
    char *blob = g_malloc(extents.total_bytes);
    memcpy(blob, &head, sizeof head);
    for (size_t array = 0; array < ARRAYS; array++) {
        char *to = blob + extents.offsets[array];
        size_t size = extents.sizes[array];
        if (size > 0 && from[array] != NULL)
            memcpy(to, from[array], size);
        memset(to + size, 0, -size % 16);
    }
    return g_bytes_new_take(blob, extents.total_bytes);
}

static bool has_its_size(const struct head *head, size_t input_bytes)
{
    if (input_bytes < sizeof *head || head->form >= FORMS || head->entries > input_bytes)
        return false;
    uint64_t rows = (uint64_t)head->records + head->held_out;
    return rows < UINT32_MAX &&
           (head->form < DENSE_FLOATS || head->form == TEXT ||
            head->entries == rows * head->columns) &&
           extents_of(head).total_bytes == input_bytes;
}

static bool has_sound_features(const struct fps_examples *examples, uint64_t features)
{
    features = MIN(features, FPS_MAX_FEATURES);
    g_autofree uint8_t *seen = g_malloc0(features / 8 + 1);
    for (size_t column = 0; column < examples->columns; column++) {
        uint32_t feature = examples->features[column];
        if (feature == FPS_NO_FEATURE)
            continue;
        if (feature >= features || (seen[feature / 8] >> feature % 8 & 1) != 0)
            return false;
        seen[feature / 8] |= (uint8_t)(1 << feature % 8);
    }
    return true;
}

static bool has_sound_labels(const struct fps_examples *examples, uint64_t classes)
{
    for (size_t row = 0; row < (size_t)examples->records + examples->held_out; row++) {
        double label = examples->labels[row];
        double min = row < examples->records ? 0 : FPS_NO_CLASS;
        if (!isfinite(label) ||
            (classes > 0 && (label < min || label >= (double)classes || label != floor(label))))
            return false;
    }
    return true;
}

static bool has_sound_entries(const struct fps_examples *examples, uint64_t entries)
{
    uint32_t rows = examples->records + examples->held_out;
    const uint32_t *starts = examples->starts;
    if (starts[0] != 0 || starts[rows] != entries)
        return false;
    g_autofree uint32_t *last_seen = g_new0(uint32_t, (size_t)examples->columns + 1);
    for (uint32_t row = 0; row < rows; row++) {
        if (starts[row + 1] < starts[row] || starts[row + 1] > entries)
            return false;
        if (examples->text != NULL &&
            !g_utf8_validate_len(examples->text + starts[row], starts[row + 1] - starts[row], NULL))
            return false;
        for (uint32_t entry = starts[row]; examples->text == NULL && entry < starts[row + 1];
             entry++) {
            uint32_t column = examples->indices[entry];
            if (column >= examples->columns || last_seen[column] == row + 1)
                return false;
            last_seen[column] = row + 1;
        }
    }
    return true;
}

static bool has_finite_values(const struct fps_examples *examples, uint64_t entries)
{
    bool finite = isfinite(examples->scale);
    for (size_t i = 0; examples->values != NULL && i < entries; i++)
        finite &= isfinite(examples->values[i]) != 0;
    return finite && isfinite(examples->scale * UINT8_MAX);
}

static const char *find_flaw(const struct head *head, size_t input_bytes, uint64_t features,
                             uint64_t classes)
{
    if (!has_its_size(head, input_bytes))
        return "its size contradicts its head";
    struct fps_examples examples = fps_examples_view(head);
    if (examples.text != NULL && features > 0)
        return "it holds text";
    if (!has_sound_features(&examples, features))
        return "a feature is out of range or there twice";
    if (!has_sound_labels(&examples, classes))
        return "a label is out of range";
    if (examples.starts != NULL && !has_sound_entries(&examples, head->entries))
        return "an entry is out of range or there twice";
    return has_finite_values(&examples, head->entries) ? NULL : "a value is not finite";
}

bool fps_examples_check(const void *input, size_t input_bytes, uint64_t features, uint64_t classes,
                        GError **error)
{
    const char *flaw = find_flaw(input, input_bytes, features, classes);
    return flaw == NULL || fps_fail(error, FPS_INVALID, "not a unit of labelled records: %s", flaw);
}

static void measure_bytes(const uint8_t *bytes, size_t count, float scale,
                          struct fps_examples_stats *measures)
{
    uint64_t squares = 0;
    uint8_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        squares += (uint32_t)(bytes[i] * bytes[i]);
        largest = MAX(largest, bytes[i]);
    }
    measures->largest = (float)largest * scale;
    measures->squares = (double)squares * scale * scale;
}

struct fps_examples_stats fps_examples_compute_stats(const struct fps_examples *unit)
{
    const struct fps_examples examples = *unit;
    struct fps_examples_stats measures = {examples.records, .held_out = examples.held_out};
    const uint32_t *starts = examples.starts;
    for (size_t r = 0; r < examples.records; r++)
        fps_moments_add(measures.moments,
                        starts != NULL ? starts[r + 1] - starts[r] : examples.columns);
    for (size_t r = 0; r < examples.records; r++) {
        measures.labels += examples.labels[r];
        measures.label_squares += examples.labels[r] * examples.labels[r];
    }
    measures.entries = measures.moments[1];
    if (examples.text != NULL) {
        measures.squares = measures.moments[2];
        return measures;
    }
    size_t entries =
        starts != NULL ? starts[examples.records] : (size_t)examples.records * examples.columns;
    if (examples.bytes != NULL)
        measure_bytes(examples.bytes, entries, examples.scale, &measures);
    for (size_t i = 0; examples.bytes == NULL && i < entries; i++) {
        double value = examples.values != NULL ? fabsf(examples.values[i]) : 1;
        measures.largest = MAX(measures.largest, value);
        measures.squares += value * value;
    }
    return measures;
}

GBytes *fps_examples_translate(GBytes *unit, const uint32_t *features, const uint32_t *classes)
{
    size_t size_bytes = g_bytes_get_size(unit);
    char *copy = g_memdup2(g_bytes_get_data(unit, NULL), size_bytes);
    const struct head *head = (void *)copy;
    struct extents extents = extents_of(head);
    uint32_t *columns = (void *)(copy + extents.offsets[FEATURES]);
    double *labels = (void *)(copy + extents.offsets[LABELS]);
    for (size_t column = 0; column < head->columns; column++)
        if (columns[column] != FPS_NO_FEATURE)
            columns[column] = features[columns[column]];
    for (size_t row = 0; classes != NULL && row < (size_t)head->records + head->held_out; row++) {
        uint32_t class = labels[row] >= 0 ? classes[(size_t)labels[row]] : UINT32_MAX;
        labels[row] = class != UINT32_MAX ? class : FPS_NO_CLASS;
    }
    return g_bytes_new_take(copy, size_bytes);
}
