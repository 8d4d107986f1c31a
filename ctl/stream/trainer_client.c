#include "ctl/stream/trainer_client.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "ctl/connect.h"
#include "ctl/job/prepare.h"
#include "ctl/job/runner.h"

#include <math.h>

#define NO_ROUND UINT64_MAX

enum {
    CALL_MS = 1000, /* how often the job is called, and how long a call is held */
    ANSWER_MS = 1000,
    FIRST_LINK_MS = 5000,
    FIRST_PAUSE_MS = 100,
    LONGEST_PAUSE_MS = 2000,
    LONGEST_RESUBMIT_MS = 60000,
    SLOWEST_BYTES_PER_MS = 4, /* of a link that is still of use */
};

struct fps_trainer_client {
    fps_edge *edge;
    fps_ctl trainer;
    fps_client *asker; /* a connection of its own, under the placement cloud */
    GThread *thread;

    /* Under the edge's lock: */
    char id[FPS_ID_DIGITS + 1]; /* of the standing job, or empty */
    bool is_linked, is_finishing;

    uint64_t round;  /* that the job has open */
    double fed;      /* the number of the last row that is on its way or being learned, or 0 */
    bool is_cut_off; /* as last logged */
    bool has_dropped;
};

static bool submit(fps_trainer_client *courier, GError **error)
{
    fps_edge *edge = courier->edge;
    fps_ctl *trainer = &courier->trainer;
    struct fps_digest nonce = fps_auth_nonce();
    g_autofree char *id = g_strndup(fps_digest_text(&nonce).hex, FPS_ID_DIGITS);
    g_autofree char *job = fps_job_resolved(edge->job);
    g_autoptr(fps_plan_builder) builder = fps_remote_plan_builder(trainer);
    struct fps_submission submission = {id, (char *)g_get_user_name(), .job = job};
    bool ok = fps_ctl_pin_store(trainer, false, error) &&
              fps_forecast_plan_stream(edge->params, &edge->model.scaling, edge->model.batch,
                                       edge->model.speed, builder, error) &&
              fps_store_plan(trainer, &builder->plan, &submission.plan, error) &&
              fps_call(&trainer->caller, FPS_JOB_SUBMIT, &submission, NULL, FPS_BULK_MS, error);
    fps_client_call(trainer->caller.client, FPS_STORE_PIN, &(struct fps_pin){true}, NULL, CALL_MS,
                    NULL);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&edge->lock);
    g_strlcpy(courier->id, ok ? id : "", sizeof courier->id);
    courier->round = NO_ROUND;
    courier->fed = 0;
    return ok;
}

static bool has_window(const fps_edge *edge)
{
    return edge->ready - edge->learned >= (double)edge->params->window;
}

/* NULL if none is due. Windows that have piled up go together, so catching up takes one round. */
static GBytes *await_feed(fps_trainer_client *courier)
{
    fps_edge *edge = courier->edge;
    int64_t until_us = g_get_monotonic_time() + CALL_MS * FPS_US_PER_MS;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&edge->lock);
    if (courier->fed != 0 || !courier->is_linked)
        return NULL;
    while (!courier->is_finishing && !has_window(edge) &&
           g_cond_wait_until(&edge->changed, &edge->lock, until_us))
        ;
    if (courier->is_finishing || !has_window(edge))
        return NULL;
    size_t unseen = (size_t)(edge->ready - edge->learned) + fps_lead_rows(&edge->model.scaling);
    size_t max = fps_backlog_rows(edge->params);
    courier->has_dropped |= unseen > max;
    courier->fed = edge->ready;
    return fps_edge_copy_rows(edge, CLAMP(unseen, fps_recent_rows(edge->params), max));
}

static void take_reply(fps_trainer_client *courier, const struct fps_stream_batch *reply)
{
    fps_edge *edge = courier->edge;
    size_t size_bytes = g_bytes_get_size(reply->data);
    bool is_learned = courier->fed != 0 && reply->round == courier->round + 1 &&
                      size_bytes == g_bytes_get_size(edge->model.batch);
    g_autoptr(GBytes) speed = g_bytes_new(g_bytes_get_data(reply->data, NULL), size_bytes);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&edge->lock);
    if (is_learned) {
        g_bytes_unref(edge->model.speed);
        edge->model.speed = g_steal_pointer(&speed);
        edge->learned = courier->fed;
    }
    if (reply->round != courier->round || !reply->has_batch)
        courier->fed = 0;
    courier->round = reply->round;
    if (!courier->is_linked)
        g_cond_broadcast(&edge->changed);
    courier->is_linked = true;
}

static bool call_job(fps_trainer_client *courier, GError **error)
{
    g_autoptr(GBytes) feed = await_feed(courier);
    bool waits = courier->fed != 0 || courier->round == NO_ROUND;
    struct fps_stream_batch request = {courier->id, courier->round, feed, FPS_SPEED_TABLE,
                                       .wait_ms = waits ? CALL_MS : 0};
    struct fps_stream_batch reply = {0};
    size_t size_bytes =
        g_bytes_get_size(courier->edge->model.batch) + (feed != NULL ? g_bytes_get_size(feed) : 0);
    if (!fps_client_call(courier->trainer.caller.client, FPS_JOB_SEND_BATCH, &request, &reply,
                         3 * CALL_MS + (int)(size_bytes / SLOWEST_BYTES_PER_MS), error))
        return false;
    take_reply(courier, &reply);
    fps_wire_clear(&fps_stream_batch_schema, &reply);
    return true;
}

/* Returns whether to go on. */
static bool recover(fps_trainer_client *courier, const GError *error, int pause_ms)
{
    fps_edge *edge = courier->edge;
    int64_t until_us = g_get_monotonic_time() + pause_ms * FPS_US_PER_MS;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&edge->lock);
    if (error != NULL)
        courier->is_linked = false;
    if (fps_error_status(error) == FPS_NOT_FOUND)
        *courier->id = '\0';
    while (error != NULL && !courier->is_finishing &&
           g_cond_wait_until(&edge->changed, &edge->lock, until_us))
        ;
    return !courier->is_finishing;
}

static void report(fps_trainer_client *courier, const GError *error)
{
    g_mutex_lock(&courier->edge->lock);
    bool is_finishing = courier->is_finishing;
    g_mutex_unlock(&courier->edge->lock);
    if (is_finishing || (error != NULL) == courier->is_cut_off)
        return;
    courier->is_cut_off = error != NULL;
    if (error != NULL)
        fps_log("going on with the last models: %s", error->message);
    else
        fps_log("the speed model is being trained again");
}

static void *run(void *data)
{
    fps_trainer_client *courier = data;
    int pause_ms = FIRST_PAUSE_MS, resubmit_ms = FIRST_PAUSE_MS;
    for (bool goes_on = true; goes_on;) {
        g_autoptr(GError) error = NULL;
        double learned = courier->edge->learned;
        if (*courier->id != '\0' || submit(courier, &error))
            call_job(courier, &error);
        report(courier, error);
        /* A job that fails on every feed is not to fill the server's history. */
        bool has_ended = fps_error_status(error) == FPS_NOT_FOUND;
        goes_on = recover(courier, error, has_ended ? resubmit_ms : pause_ms);
        pause_ms = error != NULL ? MIN(2 * pause_ms, LONGEST_PAUSE_MS) : FIRST_PAUSE_MS;
        resubmit_ms = courier->edge->learned > learned ? FIRST_PAUSE_MS
                      : has_ended                      ? MIN(2 * resubmit_ms, LONGEST_RESUBMIT_MS)
                                                       : resubmit_ms;
    }
    return NULL;
}

fps_trainer_client *fps_trainer_client_start(fps_edge *edge, GError **error)
{
    g_autoptr(fps_trainer_client) courier = g_new(fps_trainer_client, 1);
    *courier = (fps_trainer_client){edge, .trainer.options = edge->trainer};
    bool asks = edge->params->placement == FPS_PLACE_CLOUD;
    if ((courier->trainer.caller.client = fps_ctl_dial(&courier->trainer, error)) == NULL ||
        (asks && (courier->asker = fps_ctl_dial(&courier->trainer, error)) == NULL))
        return NULL;
    courier->thread = g_thread_new("courier", run, courier);
    int64_t until_us = g_get_monotonic_time() + FIRST_LINK_MS * FPS_US_PER_MS;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&edge->lock);
    while (asks && !courier->is_linked && g_cond_wait_until(&edge->changed, &edge->lock, until_us))
        ;
    return g_steal_pointer(&courier);
}

void fps_trainer_client_finish(fps_trainer_client *courier)
{
    fps_edge *edge = courier->edge;
    fps_client *client = courier->trainer.caller.client;
    g_mutex_lock(&edge->lock);
    courier->is_finishing = true;
    g_cond_broadcast(&edge->changed);
    g_autofree char *id = g_strdup(courier->id);
    g_mutex_unlock(&edge->lock);
    if (*id != '\0' && fps_client_await(client, 0))
        fps_client_call(client, FPS_JOB_CANCEL, &(struct fps_job_query){.id = id}, NULL, CALL_MS,
                        NULL);
    if (client != NULL)
        fps_client_close(client);
    g_clear_pointer(&courier->thread, g_thread_join);
    if (courier->has_dropped)
        fps_log("training fell more than params.backlog windows behind, and skipped the oldest; "
                "to replay a file with every window learned, give it to run as test.path");
    g_clear_pointer(&courier->asker, fps_client_free);
    fps_ctl_disconnect(&courier->trainer);
    g_free(courier);
}

bool fps_trainer_client_ask(fps_trainer_client *courier, struct fps_samples rows)
{
    if (courier->asker == NULL)
        return false;
    g_mutex_lock(&courier->edge->lock);
    g_autofree char *id = courier->is_linked ? g_strdup(courier->id) : NULL;
    g_mutex_unlock(&courier->edge->lock);
    if (id == NULL || !fps_client_await(courier->asker, 0))
        return false;
    rows = fps_samples_last(rows, rows.scaling->net.steps + 1);
    g_autoptr(GBytes) question = g_bytes_new(rows.cells, fps_samples_bytes(rows));
    struct fps_stream_batch reply = {0};
    struct fps_sample_row answer, *last = fps_samples_at(rows, rows.count - 1);
    bool ok = fps_client_call(courier->asker, FPS_JOB_ASK,
                              &(struct fps_stream_batch){id, .data = question}, &reply, ANSWER_MS,
                              NULL) &&
              g_bytes_get_size(reply.data) >= sizeof answer;
    if (ok)
        memcpy(&answer, g_bytes_get_data(reply.data, NULL), sizeof answer);
    fps_wire_clear(&fps_stream_batch_schema, &reply);
    if (!ok || !isfinite(answer.batch + answer.speed))
        return false;
    fps_sample_row_set_prediction(last, answer.batch, answer.speed);
    return true;
}
