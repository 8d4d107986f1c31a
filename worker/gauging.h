/* A worker measures itself and its link when the coordinator asks, on a thread of its own. */
#pragma once

#include "proto/client.h"

/* Starts as zeros. */
struct fps_gauger {
    uint64_t worker, gaugings; /* as in the last beat's reply */
    GThread *thread;
    atomic_bool is_busy;
    fps_client *client;
    struct fps_beat who;
    unsigned threads;
};

/* Starts to measure if the reply asks for that. */
void fps_gauger_heed(struct fps_gauger *gauger, const struct fps_beat_reply *reply,
                     struct fps_beat who);

/* Waits for it to end. */
void fps_gauger_clear(struct fps_gauger *gauger);
