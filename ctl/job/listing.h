/* Lists of recorded jobs on stdout, for the commands jobs, history and prune. */
#pragma once

#include "ctl/ctl.h"
#include "ctl/ui/print.h"

/* Prints the recorded jobs that match `query`, with `print_table`, or as JSON under --json. */
bool fps_list_jobs(fps_ctl *ctl, struct fps_page_query query,
                   void (*print_table)(const json_t *summaries), GError **error);

/* Prints the table that `history` shows, with a row for each summary. */
void fps_print_runs(const json_t *summaries);

/* Whether it is another user's job, of which the server shows only that it exists. */
static inline bool fps_is_private(const json_t *summary)
{
    return json_is_true(json_object_get(summary, "private"));
}

/* Adds a job's iterations and its time. */
void fps_add_progress_cells(fps_grid *grid, const json_t *summary);
