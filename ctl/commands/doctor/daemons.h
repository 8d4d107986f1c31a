/* The checks that flexpsctl doctor makes of the daemons installed on this host. */
#pragma once

#include "ctl/commands/doctor/findings.h"
#include "ctl/ctl.h"

/* Checks the config of "server" or "worker" as its systemd unit would load it. Returns the
 * settings, or NULL if the config is missing or invalid. */
json_t *fps_doctor_check_daemon(const fps_ctl *ctl, struct fps_doctor_subject subject);
