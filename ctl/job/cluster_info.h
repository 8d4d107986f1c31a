/* Gives the planner the capacity and the stored results of the connected cluster, or else the
 * capacity of this machine. */
#pragma once

#include "apps/api/plan_builder.h"
#include "ctl/ctl.h"

struct fps_cluster_info fps_ctl_cluster_info(fps_ctl *ctl);
