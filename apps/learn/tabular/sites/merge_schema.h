/* Merges the schemas of federated sites into one, and tolerates faulty sites. */
#pragma once

#include "apps/api/job.h"
#include "apps/learn/tabular/schema/schema_private.h"

/* Why records with the schema `own` cannot be trained on under `shared`, or NULL if they can. `own`
 * may order its columns differently, and may have extra ones. Classes are not compared. */
char *fps_schema_mismatch(const fps_tabular_schema *own, const fps_tabular_schema *shared);

/* The index of the schema whose columns the most sites share; in a tie, the one with more columns.
 * With `has_faulty_sites`, only a schema that a majority matches can win. */
size_t fps_schemas_elect(fps_tabular_schema *const *schemas, size_t count, bool has_faulty_sites);

/* A schema with the columns of `elected`, and the classes, categories and indices that occur in
 * more than aggregate.faulty of `schemas`. All of `schemas` must match `elected`. */
fps_tabular_schema *fps_schemas_merge(const fps_tabular_schema *elected,
                                      fps_tabular_schema *const *schemas, size_t count,
                                      const fps_job *job, GError **error);
