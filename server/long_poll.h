/* Long polls: RPC requests that are held until there is an answer or they time out. One work queue
 * owns each set. */
#pragma once

#include "common/base/list.h"
#include "proto/rpc/service.h"

/* Answers the request and returns true, or returns false to go on holding it,
 * which it may not do on the `last_chance`. */
typedef bool fps_long_poll_fn(void *self, fps_request *request, bool last_chance);

struct fps_long_poll {
    fps_request *request;
    int64_t until_us;
};

struct fps_long_polls {
    fps_long_poll_fn *answer;
    void *self;
    FPS_LIST(struct fps_long_poll) held;
};

/* Answers now if it can, and otherwise holds the request for up to `wait_ms`. */
void fps_long_polls_serve(struct fps_long_polls *polls, fps_request *request, uint64_t wait_ms);

/* Tries every held request again. */
void fps_long_polls_wake(struct fps_long_polls *polls);

/* Answers the requests that have timed out. */
void fps_long_polls_expire(struct fps_long_polls *polls, int64_t now_us);

/* Refuses every held request, and frees the set's memory. */
void fps_long_polls_refuse_all(struct fps_long_polls *polls, enum fps_status status,
                               const char *why);
