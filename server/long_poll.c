#include "server/long_poll.h"

void fps_long_polls_serve(struct fps_long_polls *polls, fps_request *request, uint64_t wait_ms)
{
    int64_t until_us = fps_request_hold_until_us(request, wait_ms);
    if (!polls->answer(polls->self, request, wait_ms == 0))
        *fps_list_add(polls->held) = (struct fps_long_poll){request, until_us};
}

static void retry_due(struct fps_long_polls *polls, int64_t due_by_us, bool last_chance)
{
    size_t kept = 0;
    FPS_EACH (poll, polls->held)
        if (poll->until_us > due_by_us || !polls->answer(polls->self, poll->request, last_chance))
            polls->held.at[kept++] = *poll;
    polls->held.count = kept;
}

void fps_long_polls_wake(struct fps_long_polls *polls)
{
    retry_due(polls, INT64_MAX, false);
}

void fps_long_polls_expire(struct fps_long_polls *polls, int64_t now_us)
{
    retry_due(polls, now_us, true);
}

void fps_long_polls_refuse_all(struct fps_long_polls *polls, enum fps_status status,
                               const char *why)
{
    FPS_EACH (poll, polls->held)
        fps_request_refuse(poll->request, status, "%s", why);
    fps_list_clear(polls->held);
}
