/* Encodes parsed labelled records as a unit, dense or sparse. */
#pragma once

#include "apps/learn/tabular/schema/schema_private.h"
#include "common/input/formats/labelled/records.h"

/* Maps the keys and labels of parsed records to a schema's features and classes. */
typedef struct fps_mapping {
    uint32_t *features; /* by key, or FPS_NO_FEATURE; NULL if the keys are features */
    double *classes;    /* by label, or FPS_NO_CLASS; NULL if labels are numbers or ignored */
    /* By key: the numeric feature whose missing value it marks, or FPS_NO_FEATURE. NULL if no key
     * marks one. */
    uint32_t *gaps;
} fps_mapping;

static inline uint32_t fps_mapping_feature(const fps_mapping *mapping,
                                           const struct fps_labelled_record *record, size_t entry)
{
    if (fps_labelled_is_dense(record))
        return (uint32_t)entry;
    return mapping->features != NULL ? mapping->features[record->keys[entry]] : record->keys[entry];
}

static inline bool fps_is_byte(double value)
{
    return value >= 0 && value <= UINT8_MAX && value == (uint8_t)CLAMP(value, 0, UINT8_MAX);
}

/* Fails if the records' width does not match the schema, or if it cannot fill their gaps. */
bool fps_mapping_init(fps_mapping *mapping, const fps_labelled_data *records,
                      const fps_tabular_schema *schema, GError **error);

/* For records whose keys and labels are the features and classes of `from`. */
fps_mapping fps_mapping_between(const fps_tabular_schema *from, const fps_tabular_schema *to);

/* Makes a mapping of `records` to one schema lead to another, given the mapping between the two. */
void fps_mapping_redirect(fps_mapping *mapping, const fps_labelled_data *records,
                          const fps_mapping *between);

void fps_mapping_clear(fps_mapping *mapping);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_mapping, fps_mapping_clear)

struct fps_mapped_span {
    struct fps_labelled_span records;
    const fps_mapping *mapping;
};

/* A blob for fps_examples_view, or NULL if it would have over 2^32 entries. The result does not
 * depend on the order of a record's entries. */
GBytes *fps_unit_build(const fps_tabular_schema *schema, struct fps_mapped_span training,
                       struct fps_mapped_span held_out, GError **error);
