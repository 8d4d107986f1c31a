/* The sections of the HTML report. To add one, declare it here and give it a row in report.c. */
#pragma once

#include "ctl/report/plot.h"

/* Appends what stands under the section's heading. A section that appends nothing is left out. */
typedef void fps_section_fn(GString *page, const fps_report_data *report);

fps_section_fn fps_section_headline, fps_section_decisions, fps_section_plan, fps_section_tree,
    fps_section_forecasts, fps_section_timeline, fps_section_rounds, fps_section_capacity,
    fps_section_moves, fps_section_convergence;
