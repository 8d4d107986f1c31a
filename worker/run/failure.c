/* How a session ends its work, and tells the coordinator why. */
#include "common/base/log.h"
#include "worker/run/session_private.h"

bool fps_session_is_ending(const GError *error)
{
    return fps_error_status(error) == FPS_STALE || fps_error_status(error) == FPS_CANCELLED;
}

void fps_session_stop_work(fps_session *session)
{
    session->stopping = true;
    *session->context->keeping_state -= atomic_exchange(&session->counted, false);
}

void fps_session_report_failure(fps_session *session, const GError *error)
{
    if (!fps_session_is_ending(error)) {
        fps_log("%s", error->message);
        struct fps_prefetch_request request = {session->run, session->worker,
                                               .error = error->message,
                                               .too_large = fps_error_status(error) == FPS_CONFLICT,
                                               .setup_failed = session->state == NULL};
        struct fps_prefetch_reply ignored = {0};
        fps_call(&session->inputs, FPS_UNIT_NEXT, &request, &ignored, FPS_QUICK_MS, NULL);
        fps_list_clear(ignored.units);
    }
    fps_session_stop_work(session);
}
