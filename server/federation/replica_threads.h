/* A council with its threads: a clock, and for each peer one that reads its log and one that
 * fetches blobs. Any thread may call. */
#pragma once

#include "proto/rpc/service.h"
#include "server/federation/replica_job.h"

typedef struct fps_replica_threads fps_replica_threads;

/* Takes `council`. */
fps_replica_threads *fps_replica_threads_open(fps_replica_job *replica_job);

/* Answers the inquiries that it holds, and ends its threads. No call may be under way. */
void fps_replica_threads_close(fps_replica_threads *threads);

/* Frees the threads and connections of a job that has ended. Only on the thread that closes it. */
void fps_replica_threads_reap(fps_replica_threads *threads);

/* It never changes. */
const fps_signed_job *fps_replica_threads_signed_job(const fps_replica_threads *threads);

/* These two wait for nothing. */
bool fps_replica_threads_is_over(const fps_replica_threads *threads);
const GError *fps_replica_threads_error(const fps_replica_threads *threads);

/* Serves federation.follow, federation.say and federation.get. */
void fps_replica_threads_serve(fps_replica_threads *threads, fps_request *request);
