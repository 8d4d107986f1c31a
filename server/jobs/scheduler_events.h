/* Formats the scheduler's decisions and its capacity model as events of the job. */
#pragma once

#include "server/round/run.h"

/* A notice as an event: its type, its numbers and a sentence. */
const char *fps_notice_type(const struct fps_notice *notice);
json_t *fps_notice_details(const struct fps_notice *notice, uint64_t round);
char *fps_notice_sentence(const struct fps_notice *notice);

/* The capacity model of a kind of round with the samples behind it, or NULL if there is none. */
json_t *fps_capacity_details(const fps_run *run, const struct fps_plan *plan, uint64_t kind);
