/* The findings of flexpsctl doctor: a JSON array with the result of each check. */
#pragma once

#include "common/base/json.h"

#include <stdbool.h>

enum fps_severity {
    FPS_CHECK_OK,
    FPS_CHECK_WARNING, /* it works for now */
    FPS_CHECK_PROBLEM,
};

extern const char *const fps_severity_names[];

/* Whose settings are being checked, as in "worker". */
struct fps_doctor_target {
    json_t *findings;
    const char *name;
};

/* `fix` is NULL if all is fine. Returns false for a problem. */
bool fps_doctor_note(struct fps_doctor_target patient, const char *check, enum fps_severity verdict,
                     const char *fix, const char *format, ...) G_GNUC_PRINTF(5, 6);
