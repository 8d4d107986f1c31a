/* Encodes parsed labelled records as a unit, dense or sparse. */
#pragma once

#include "apps/learn/tabular/schema_private.h"
#include "common/input/formats/labelled/records.h"

/* Maps the keys and labels of parsed records to a schema's features and classes. */
typedef struct fps_mapping {
    uint32_t *features; /* by key, or FPS_NO_FEATURE */
    double *classes;    /* by label, or FPS_NO_CLASS; NULL if labels are numbers or ignored */
} fps_mapping;

/* Fails if the records' width does not match the schema. */
bool fps_mapping_init(fps_mapping *mapping, const fps_labelled_data *records,
                      const fps_tabular_schema *schema, GError **error);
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
