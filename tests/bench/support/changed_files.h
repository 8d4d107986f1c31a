/* How much a program has written to a folder, judged by the sizes of its files alone. */
#pragma once

#include "tests/bench/support/bench.h"

/* An empty set of file versions. The caller frees it with g_hash_table_unref. */
GHashTable *changed_files_new(void);

/* The total size of the files at any depth under `folder` that are new or have changed since the
 * last call with `seen`. A changed file counts in full, and one that was only renamed or linked
 * does not count. */
double changed_files_bytes(GHashTable *seen, const char *folder);
