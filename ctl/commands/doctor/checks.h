/* The checks that flexpsctl doctor makes of clients and daemons alike: certificates, disks and
 * connections. Each adds findings. */
#pragma once

#include "ctl/commands/doctor/findings.h"
#include "ctl/options.h"
#include "proto/tls/tls.h"

/* Returns false for a problem. */
bool fps_doctor_check_certificate(struct fps_doctor_subject subject, const char *folder,
                                  enum fps_tls_side side);

/* `expiry` is from fps_tls_expiry_json. Anything else adds no finding. */
void fps_doctor_check_expiry(struct fps_doctor_subject subject, const char *what,
                             const json_t *expiry);
void fps_doctor_check_disk(struct fps_doctor_subject subject, const char *what, double free_bytes,
                           double size_bytes, const char *fix);
void fps_doctor_check_folder(struct fps_doctor_subject subject, const char *path, const char *fix);

/* Connects to `url`, and adds a finding. NULL if that fails. */
fps_client *fps_doctor_connect(struct fps_doctor_subject subject, const char *url,
                               const struct fps_credentials *credentials);

/* Checks the address, the token and the certificate, and loads them. Returns false for a problem.
 */
bool fps_doctor_check_credentials(struct fps_doctor_subject subject, struct fps_ctl_target target,
                                  struct fps_credentials *credentials);

/* Makes those checks, and connects. NULL if that fails. */
fps_client *fps_doctor_check_connection(struct fps_doctor_subject subject,
                                        struct fps_ctl_target target);
