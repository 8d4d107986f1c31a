/* Prints predictions that need more than the app's own lines. */
#pragma once

#include "apps/app.h"

/* Has the app predict into a temporary file, and prints nothing if that fails. Otherwise prints the
 * lines, or a JSON array, with an empty line or a null for each record that was skipped. */
bool fps_predict_buffered(struct fps_predict_request request, bool is_json, GError **error);
