/* From a job to its charter. */
#pragma once

#include "ctl/errand.h"
#include "proto/federation/charter.h"

/* The errand has been opened. */
GBytes *fps_charter_of(const fps_party *party, fps_errand *errand, GError **error);
