/* Extracts the files of an input archive into a temporary folder. */
#pragma once

#include "ctl/archive/input_archive.h"

typedef struct fps_input_extractor fps_input_extractor;

/* The files may have `max_bytes` in all. Fails if that exceeds the limit on spilling. */
fps_input_extractor *fps_input_extractor_new(fps_tmpdir *tmpdir, uint64_t max_bytes,
                                             GError **error);
void fps_input_extractor_free(fps_input_extractor *extractor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_input_extractor, fps_input_extractor_free)

struct fps_input_archive_sink fps_input_extractor_sink(fps_input_extractor *extractor);

/* Fails unless the temporary folder has room for this much, within the limit of spill.h. */
bool fps_input_extractor_check_space(const fps_tmpdir *tmpdir, uint64_t size_bytes, GError **error);
