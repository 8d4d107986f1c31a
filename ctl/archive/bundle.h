/* A run as one tar file, whose format docs/reproduce.md gives. */
#pragma once

#include "ctl/archive/compare.h"

#define FPS_BUNDLE_TOP "flexps-run/"
#define FPS_BUNDLE_FORMAT_FILE "format"
#define FPS_BUNDLE_JOB "job.json"
#define FPS_BUNDLE_SUMMARY "summary.json"
#define FPS_BUNDLE_CHECKSUMS "checksums"
#define FPS_BUNDLE_PACKED ".zst"
#define FPS_BUNDLE_FORMAT 1

/* Checks all of a bundle, and then restores its input into `scratch`, as KEY/FILE. */
bool fps_bundle_open(const char *path, fps_tmpdir *scratch, fps_recorded_job *recorded,
                     GError **error);
