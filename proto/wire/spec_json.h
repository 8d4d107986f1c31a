/* A named table's spec as JSON, for listings and saved files. */
#pragma once

#include "common/base/json.h"
#include "proto/wire/named_table.h"

/* `spec` has passed fps_spec_apply_defaults. */
json_t *fps_spec_json(const struct flexps_spec *spec);

/* Takes exactly the keys that fps_spec_json gives, and checks the spec. */
bool fps_spec_from_json(const json_t *object, struct flexps_spec *spec, GError **error);
