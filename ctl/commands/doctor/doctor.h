/* The checks of flexpsctl doctor. Each adds findings to a JSON array. */
#pragma once

#include "ctl/ctl.h"
#include "proto/tls/tls.h"

enum fps_severity {
    FPS_CHECK_OK,
    FPS_CHECK_WARNING, /* it works for now */
    FPS_CHECK_PROBLEM,
};

/* Whose settings are being checked, as in "worker". */
struct fps_doctor_target {
    json_t *findings;
    const char *name;
};

/* `fix` is NULL if all is fine. Returns false for a problem. */
bool fps_doctor_note(struct fps_doctor_target patient, const char *check, enum fps_severity verdict,
                     const char *fix, const char *format, ...) G_GNUC_PRINTF(5, 6);

/* doctor_checks.c. Those with a result return false for a problem. */

bool fps_doctor_check_certificate(struct fps_doctor_target patient, const char *folder,
                                  enum fps_tls_side side);
void fps_doctor_check_disk(struct fps_doctor_target patient, const char *what, double free_bytes,
                           double size_bytes, const char *fix);
void fps_doctor_check_folder(struct fps_doctor_target patient, const char *path, const char *fix);

/* Dials. NULL if that fails. */
fps_client *fps_doctor_try(struct fps_doctor_target patient, const char *url,
                           const struct fps_credentials *credentials);

/* Checks the address, the token and the certificate, and dials. NULL if that fails. */
fps_client *fps_doctor_dial(struct fps_doctor_target patient, struct fps_ctl_target target);

/* doctor_daemons.c: checks the config of "server" or "worker" as its unit would load it.
 * Returns its settings, or NULL if there are none that work. */
json_t *fps_doctor_check_daemon(const fps_ctl *ctl, struct fps_doctor_target patient);
