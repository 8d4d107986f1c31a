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
struct fps_doctor_subject {
    json_t *findings;
    const char *name;
};

/* Appends a finding. `fix` is advice for the user, or NULL. Returns false for a problem. */
bool fps_doctor_add_finding(struct fps_doctor_subject subject, const char *check,
                            enum fps_severity severity, const char *fix, const char *format, ...)
    G_GNUC_PRINTF(5, 6);
