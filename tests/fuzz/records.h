/* Reads a source to its end, and asserts what the readers' headers promise of the result. */
#pragma once

#include "common/input/source/source.h"

/* `letters` choose the reader's options. `sum` gets a checksum of all that was read, which does
 * not depend on any order that the reader leaves open. */
typedef bool fuzz_read_fn(fps_source *source, const char *letters, struct fps_plan *plan,
                          uint64_t *sum, GError **error);

/* w: weighted. u: undirected. */
fuzz_read_fn fuzz_read_graph;

/* o: values are optional. i: they are ignored. l: the source may be a list of users, and
 * L: one of whom has a space in the name. */
fuzz_read_fn fuzz_read_ratings;

/* r: as ratings. Otherwise as a graph. */
fuzz_read_fn fuzz_read_matrix;

fuzz_read_fn fuzz_read_corpus;

/* n: labels are numbers. e: every third record is held out. P: the source is a site's. p: it is
 * then read again as records to predict. */
fuzz_read_fn fuzz_read_labelled;

/* d: dates have the day first. */
fuzz_read_fn fuzz_read_series;
