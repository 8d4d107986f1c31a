/* The fuzzer's checks of the input readers. Each reads a source to its end, and asserts what the
 * reader's header promises of the result. */
#pragma once

#include "common/input/source/source.h"

/* `letters` choose the reader's options. `sum` gets a checksum of all that was read, which is
 * independent of any order that the reader leaves unspecified. */
typedef bool fuzz_read_fn(fps_source *source, const char *letters, struct fps_plan *plan,
                          uint64_t *sum, GError **error);

/* w: weighted. u: undirected. */
fuzz_read_fn fuzz_read_graph;

/* o: values are optional. i: values are ignored. l: the source may be a list of users. L: as l, and
 * one user has a space in the name. */
fuzz_read_fn fuzz_read_ratings;

/* r: as ratings. Otherwise as a graph. */
fuzz_read_fn fuzz_read_matrix;

fuzz_read_fn fuzz_read_corpus;

/* n: labels are numbers. e: every third record is held out. P: the source is a site's private data.
 * p: the source is read again as records to predict. */
fuzz_read_fn fuzz_read_labelled;

/* d: dates have the day first. */
fuzz_read_fn fuzz_read_series;
