/* Gives a feature's column its type and use. If the file is private, words are refused. Every error
 * is FPS_CONFLICT. */
#pragma once

#include "common/input/detect/head.h"
#include "common/input/formats/csv/column_set.h"

bool fps_csv_guess_type(struct fps_column_info *info, const fps_head *head, size_t column,
                        GError **error);

/* Types a feature anew, from a profile of more cells than the head had. */
bool fps_csv_retype(struct fps_column_info *info, const struct fps_column_profile *profile,
                    const struct fps_input *input, bool is_private, GError **error);
