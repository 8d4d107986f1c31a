/* The setting types that only the `input` section uses. */
#pragma once

#include "common/base/settings.h"

extern const struct fps_setting_type fps_type_header;     /* enum fps_header */
extern const struct fps_setting_type fps_type_column;     /* struct fps_column */
extern const struct fps_setting_type fps_type_columns;    /* fps_column_list, from one or a list */
extern const struct fps_setting_type fps_type_separator;  /* char * */
extern const struct fps_setting_type fps_type_words;      /* GStrv, perhaps empty */
extern const struct fps_setting_type fps_type_comment;    /* GStrv of comment marks */
extern const struct fps_setting_type fps_type_categories; /* json_t *, an object of lists of text */

/* As fps_type_option, but the first choice is "auto", which counts as not set. */
extern const struct fps_setting_type fps_type_detected;
