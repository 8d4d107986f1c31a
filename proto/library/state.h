/* The optimizer's state of a table's rows, for flexpsctl. It is no part of the public interface.
 *
 * `rows` is as for the values, and `state` has fps_state_bytes for each row, which is not 0. */
#pragma once

#include "proto/library/include/flexps.h"

flexps_status fps_pull_state(flexps_table *table, const struct flexps_rows *rows, void *state);

/* Leaves the rows' values unchanged. */
flexps_status fps_assign_state(flexps_table *table, const struct flexps_rows *rows,
                               const void *state);
