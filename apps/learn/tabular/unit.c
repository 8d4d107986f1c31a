/* A blob is a header and then the arrays of struct fps_examples, each padded with zeros to a
 * multiple of 16 bytes. */
#include "apps/learn/tabular/unit.h"

#include "apps/lib/renumber.h"

#include <math.h>

enum encoding {
    SPARSE_ONES,
    SPARSE_FLOATS,
    DENSE_FLOATS,
    DENSE_BYTES,
    TEXT,
    ENCODINGS,
};

struct header {
    uint32_t records, held_out, columns, encoding;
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

struct layout {
    size_t offsets[ARRAYS], sizes[ARRAYS], total_bytes;
};

static struct layout layout_of(const struct header *header)
{
    static const size_t value_bytes[ENCODINGS] = {0, sizeof(float), sizeof(float), 1, 1};
    size_t count = (size_t)header->records + header->held_out;
    size_t index_bytes = header->encoding < DENSE_FLOATS ? sizeof(uint32_t) : 0;
    struct layout layout = {
        .sizes = {[LABELS] = count * sizeof(double),
                  [FEATURES] = header->columns * sizeof(uint32_t),
                  [STARTS] =
                      (count + 1) * (header->encoding == TEXT ? sizeof(uint32_t) : index_bytes),
                  [INDICES] = header->entries * index_bytes,
                  [VALUES] = header->entries * value_bytes[header->encoding]},
        .total_bytes = sizeof *header};
    for (size_t array = 0; array < ARRAYS; array++) {
        layout.offsets[array] = layout.total_bytes;
        layout.total_bytes += (layout.sizes[array] + 15) / 16 * 16;
    }
    return layout;
}

struct fps_examples fps_examples_view(const void *input)
{
    const struct header *header = input;
    struct layout layout = layout_of(header);
    const void *at[ARRAYS];
    for (size_t array = 0; array < ARRAYS; array++)
        at[array] = (const char *)input + layout.offsets[array];
    bool sparse = header->encoding < DENSE_FLOATS;
    return (struct fps_examples){
        .records = header->records,
        .held_out = header->held_out,
        .columns = header->columns,
        .features = at[FEATURES],
        .labels = at[LABELS],
        .starts = sparse || header->encoding == TEXT ? at[STARTS] : NULL,
        .indices = sparse ? at[INDICES] : NULL,
        .values = header->encoding == SPARSE_FLOATS || header->encoding == DENSE_FLOATS ? at[VALUES]
                                                                                        : NULL,
        .bytes = header->encoding == DENSE_BYTES ? at[VALUES] : NULL,
        .scale = header->scale,
        .text = header->encoding == TEXT ? at[VALUES] : NULL,
    };
}

static struct header header_of(const struct fps_examples *examples)
{
    size_t count = (size_t)examples->records + examples->held_out;
    struct header header = {examples->records, examples->held_out, examples->columns, .scale = 1};
    if (examples->starts != NULL) {
        header.encoding = examples->text != NULL     ? TEXT
                          : examples->values != NULL ? SPARSE_FLOATS
                                                     : SPARSE_ONES;
        header.entries = examples->starts[count];
    } else {
        header.encoding = examples->bytes != NULL ? DENSE_BYTES : DENSE_FLOATS;
        header.entries = count * examples->columns;
    }
    if (header.encoding == DENSE_BYTES)
        header.scale = examples->scale;
    return header;
}

GBytes *fps_examples_pack(const struct fps_examples *examples)
{
    struct header header = header_of(examples);
    struct layout layout = layout_of(&header);
    const void *from[ARRAYS] = {examples->labels, examples->features, examples->starts,
                                examples->indices,
                                header.encoding == TEXT          ? examples->text
                                : header.encoding == DENSE_BYTES ? (const void *)examples->bytes
                                                                 : examples->values};
    char *blob = g_malloc(layout.total_bytes);
    memcpy(blob, &header, sizeof header);
    for (size_t array = 0; array < ARRAYS; array++) {
        char *to = blob + layout.offsets[array];
        size_t size = layout.sizes[array];
        if (size > 0 && from[array] != NULL)
            memcpy(to, from[array], size);
        memset(to + size, 0, -size % 16);
    }
    return g_bytes_new_take(blob, layout.total_bytes);
}

static bool has_valid_size(const struct header *header, size_t input_bytes)
{
    if (input_bytes < sizeof *header || header->encoding >= ENCODINGS ||
        header->entries > input_bytes)
        return false;
    uint64_t count = (uint64_t)header->records + header->held_out;
    return count < UINT32_MAX &&
           (header->encoding < DENSE_FLOATS || header->encoding == TEXT ||
            header->entries == count * header->columns) &&
           layout_of(header).total_bytes == input_bytes;
}

static bool has_repeated_feature(const struct fps_examples *examples, uint64_t features)
{
    g_autofree uint32_t *known = g_new(uint32_t, (size_t)examples->columns + 1);
    uint32_t count = 0, distinct = 0;
    for (size_t column = 0; column < examples->columns; column++)
        if (examples->features[column] != FPS_NO_FEATURE)
            known[count++] = examples->features[column];
    g_free(fps_renumber(known, count, features, &distinct));
    return distinct < count;
}

/* The features of most units ascend, which rules out repeats. */
static bool has_valid_features(const struct fps_examples *examples, uint64_t features)
{
    features = MIN(features, FPS_MAX_FEATURES);
    bool ascending = true;
    for (size_t column = 0, next = 0; column < examples->columns; column++) {
        uint32_t feature = examples->features[column];
        if (feature == FPS_NO_FEATURE)
            continue;
        if (feature >= features)
            return false;
        ascending &= feature >= next;
        next = (size_t)feature + 1;
    }
    return ascending || !has_repeated_feature(examples, features);
}

static bool has_valid_labels(const struct fps_examples *examples, uint64_t classes)
{
    for (size_t record = 0; record < (size_t)examples->records + examples->held_out; record++) {
        double label = examples->labels[record];
        double min = record < examples->records ? 0 : FPS_NO_CLASS;
        if (!isfinite(label) ||
            (classes > 0 && (label < min || label >= (double)classes || label != floor(label))))
            return false;
    }
    return true;
}

static bool has_valid_entries(const struct fps_examples *examples, uint64_t entries)
{
    uint32_t count = examples->records + examples->held_out;
    const uint32_t *starts = examples->starts;
    if (starts[0] != 0 || starts[count] != entries)
        return false;
    g_autofree uint32_t *last_seen = g_new0(uint32_t, (size_t)examples->columns + 1);
    for (uint32_t record = 0; record < count; record++) {
        if (starts[record + 1] < starts[record] || starts[record + 1] > entries)
            return false;
        if (examples->text != NULL &&
            !g_utf8_validate_len(examples->text + starts[record],
                                 starts[record + 1] - starts[record], NULL))
            return false;
        for (uint32_t entry = starts[record]; examples->text == NULL && entry < starts[record + 1];
             entry++) {
            uint32_t column = examples->indices[entry];
            if (column >= examples->columns || last_seen[column] == record + 1)
                return false;
            last_seen[column] = record + 1;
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

static const char *find_error(const struct header *header, size_t input_bytes, uint64_t features,
                              uint64_t classes)
{
    if (!has_valid_size(header, input_bytes))
        return "its size contradicts its header";
    struct fps_examples examples = fps_examples_view(header);
    if (examples.text != NULL && features > 0)
        return "it holds text";
    if (!has_valid_features(&examples, features))
        return "a feature is out of range or there twice";
    if (!has_valid_labels(&examples, classes))
        return "a label is out of range";
    if (examples.starts != NULL && !has_valid_entries(&examples, header->entries))
        return "an entry is out of range or there twice";
    return has_finite_values(&examples, header->entries) ? NULL : "a value is not finite";
}

bool fps_examples_check(const void *input, size_t input_bytes, uint64_t features, uint64_t classes,
                        GError **error)
{
    const char *reason = find_error(input, input_bytes, features, classes);
    return reason == NULL ||
           fps_fail(error, FPS_INVALID, "not a unit of labelled records: %s", reason);
}

static void compute_byte_stats(const uint8_t *bytes, size_t count, float scale,
                               struct fps_examples_stats *stats)
{
    uint64_t squares = 0;
    uint8_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        squares += (uint32_t)(bytes[i] * bytes[i]);
        largest = MAX(largest, bytes[i]);
    }
    stats->largest = (float)largest * scale;
    stats->squares = (double)squares * scale * scale;
}

struct fps_examples_stats fps_examples_compute_stats(const struct fps_examples *unit)
{
    const struct fps_examples examples = *unit;
    struct fps_examples_stats stats = {examples.records, .held_out = examples.held_out,
                                       .columns = examples.columns};
    const uint32_t *starts = examples.starts;
    for (size_t r = 0; r < examples.records; r++)
        fps_moments_add(stats.moments,
                        starts != NULL ? starts[r + 1] - starts[r] : examples.columns);
    for (size_t r = 0; r < examples.records; r++) {
        stats.labels += examples.labels[r];
        stats.label_squares += examples.labels[r] * examples.labels[r];
    }
    stats.entries = stats.moments[1];
    if (examples.text != NULL) {
        stats.squares = stats.moments[2];
        return stats;
    }
    size_t entries = fps_examples_first_entry(&examples, examples.records);
    if (examples.bytes != NULL)
        compute_byte_stats(examples.bytes, entries, examples.scale, &stats);
    for (size_t i = 0; examples.bytes == NULL && i < entries; i++) {
        double value = examples.values != NULL ? fabsf(examples.values[i]) : 1;
        stats.largest = MAX(stats.largest, value);
        stats.squares += value * value;
    }
    return stats;
}
