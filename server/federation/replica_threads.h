/* The threads that drive one fps_replica_job: a timer, and for each peer one that follows its log
 * and one that downloads blobs. Any thread may call. */
#pragma once

#include "proto/rpc/service.h"
#include "server/federation/replica_job.h"

typedef struct fps_replica_threads fps_replica_threads;

/* Takes `replica_job`. */
fps_replica_threads *fps_replica_threads_open(fps_replica_job *replica_job);

/* Refuses the held follow requests, and ends the threads. No call may be under way. */
void fps_replica_threads_close(fps_replica_threads *threads);

/* Frees the threads and connections if the job has ended. Call only on the closing thread. */
void fps_replica_threads_reap(fps_replica_threads *threads);

/* The result never changes. */
const fps_signed_job *fps_replica_threads_signed_job(const fps_replica_threads *threads);

/* These two never block. */
bool fps_replica_threads_is_over(const fps_replica_threads *threads);
const GError *fps_replica_threads_error(const fps_replica_threads *threads);

/* Serves federation.follow, federation.say and federation.get. */
void fps_replica_threads_serve(fps_replica_threads *threads, fps_request *request);
