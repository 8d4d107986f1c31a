/* A council with its threads: a clock, and for each peer one that reads its log and one that
 * fetches blobs. Any thread may call. */
#pragma once

#include "proto/service.h"
#include "server/federation/council.h"

typedef struct fps_chamber fps_chamber;

/* Takes `council`. */
fps_chamber *fps_chamber_open(fps_council *council);

/* Answers the inquiries that it holds, and ends its threads. No call may be under way. */
void fps_chamber_close(fps_chamber *chamber);

/* Frees the threads and connections of a job that has ended. Only on the thread that closes it. */
void fps_chamber_tidy(fps_chamber *chamber);

/* It never changes. */
const fps_charter *fps_chamber_charter(const fps_chamber *chamber);

/* These two wait for nothing. */
bool fps_chamber_is_over(const fps_chamber *chamber);
const GError *fps_chamber_trouble(const fps_chamber *chamber);

/* Serves federation.follow, federation.say and federation.get. */
void fps_chamber_serve(fps_chamber *chamber, fps_request *request);
