/* What a plan is told of the cluster that the command is connected to, or else of this machine. */
#pragma once

#include "apps/api/plan_builder.h"
#include "ctl/ctl.h"

struct fps_cluster_info fps_ctl_cluster_info(fps_ctl *ctl);
