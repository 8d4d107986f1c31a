/* Merges the classes of federated sites, or their categories of one column. Spellings of one name
 * become one, unless more than `faulty` sites tell them apart by having both. */
#pragma once

#include "common/base/json.h"

#include <stdint.h>

/* `lists` has a JSON array of names, or NULL, for each site. Returns the names that more than
 * `faulty` sites have, in their most common spelling; they belong to `lists`. Sets `*all`, unless
 * it is NULL, to the count of names at any site. */
GPtrArray *fps_merge_names(const GPtrArray *lists, uint64_t faulty, size_t *all);
