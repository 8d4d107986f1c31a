/* The id table: the input's own ids, numbered from 0. An id is opaque UTF-8 text. */
#pragma once

#include "common/base/error.h"
#include "common/input/text/field.h"

#include <stdint.h>

#define FPS_NO_ID UINT32_MAX

#define FPS_MAX_IDS UINT32_C(4000000000)
#define FPS_MAX_ID_BYTES 4096

typedef struct fps_ids fps_ids;

/* Allocates for `count` ids. Append exactly that many before any other use. */
fps_ids *fps_ids_new(uint32_t count);
void fps_ids_append(fps_ids *ids, const char *text, size_t size_bytes);

/* The ids "1" to `count`, in that order. */
fps_ids *fps_ids_new_sequence(uint32_t count);

void fps_ids_free(fps_ids *ids);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_ids, fps_ids_free)

uint32_t fps_ids_count(const fps_ids *ids);

/* Not NUL-terminated; valid while `ids` is. */
const char *fps_ids_text(const fps_ids *ids, uint32_t number, size_t *size_bytes);

static inline struct fps_field fps_ids_field(const fps_ids *ids, uint32_t number)
{
    struct fps_field id = {0};
    id.text = fps_ids_text(ids, number, &id.size);
    return id;
}

/* The number of an id, or FPS_NO_ID. The first call builds an index; any thread may call. */
uint32_t fps_ids_find(fps_ids *ids, const char *text, size_t size_bytes);

/* The digits of an id that is digits with an optional ".0", or an empty field for any other id. A
 * data frame writes 27 as 27.0 once its column has held an empty cell. */
struct fps_field fps_id_digits(struct fps_field id);

/* As fps_ids_find, for an id from another file: if it is not there as written, 27 matches 27.0 and
 * 27.0 matches 27. */
uint32_t fps_ids_match(fps_ids *ids, struct fps_field id);

/* Canonical order: shorter ids first, then by bytes, which sorts plain numbers by value. */
int fps_ids_compare(const fps_ids *ids, uint32_t a, uint32_t b);

/* Serializes the ids, so that id i of the blob is id order[i]. A NULL `order` keeps their order. */
GBytes *fps_ids_pack(const fps_ids *ids, const uint32_t *order);

/* Checks a packed blob and keeps a reference to it. */
fps_ids *fps_ids_unpack(GBytes *blob, GError **error);
