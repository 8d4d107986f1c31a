/* The app `mf`: matrix factorization by alternating least squares (ALS), for explicit and implicit
 * feedback.
 *
 * A rating is predicted as mean + b_user + b_item + p_user · q_item. Each iteration has a round
 * that solves every user's row from the items' table, and one that solves the items' rows from the
 * users' and measures the errors. */
#pragma once

#include "apps/app.h"

extern const struct fps_app fps_mf_app;
