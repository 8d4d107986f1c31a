/* What a plan is told of the cluster that the command is connected to, or else of this machine. */
#pragma once

#include "apps/draft.h"
#include "ctl/ctl.h"

struct fps_advisor fps_ctl_advisor(fps_ctl *ctl);
