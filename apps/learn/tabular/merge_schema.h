/* One schema from those of several sites. */
#pragma once

#include "apps/api/job.h"
#include "apps/learn/tabular/schema_private.h"

/* Why the records of `own` cannot be trained on under `shared`, or NULL. Their columns may be in
 * any order, and they may have more of them. Classes are not compared. */
char *fps_schema_mismatch(const fps_tabular_schema *own, const fps_tabular_schema *shared);

/* The index of the schema whose columns the most others have too, and the wider one in a tie.
 * Among liars, one that most sites do not fit cannot win. */
size_t fps_schemas_elect(fps_tabular_schema *const *schemas, size_t count, bool among_liars);

/* The columns of `leader`, with the classes, categories and indices that are in more of `schemas`
 * than the job has faulty sites. They all fit it. */
fps_tabular_schema *fps_schemas_merge(const fps_tabular_schema *leader,
                                      fps_tabular_schema *const *schemas, size_t count,
                                      const fps_job *job, GError **error);
