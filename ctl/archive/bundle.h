/* Bundles: a run's job, summary and input as one tar file. flexps-job(5) gives the format. */
#pragma once

#include "ctl/archive/compare.h"

#define FPS_BUNDLE_ROOT "flexps-run/"
#define FPS_BUNDLE_FORMAT_FILE "format"
#define FPS_BUNDLE_JOB "job.json"
#define FPS_BUNDLE_SUMMARY "summary.json"
#define FPS_BUNDLE_CHECKSUMS "checksums"
#define FPS_BUNDLE_COMPRESSED_SUFFIX ".zst"
#define FPS_BUNDLE_FORMAT 1

/* Verifies the whole bundle, and then extracts its input into `tmpdir`, as KEY/FILE. */
bool fps_bundle_open(const char *path, fps_tmpdir *tmpdir, fps_recorded_job *recorded,
                     GError **error);
