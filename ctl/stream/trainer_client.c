#include <config.h>

#include "ctl/stream/trainer_client.h"

#include "common/base/clock.h"
#include "common/base/log.h"
#include "ctl/connect.h"
#include "ctl/job/prepare.h"
#include "ctl/job/runner.h"

#include <math.h>

#define NO_ROUND UINT64_MAX

enum {
    CALL_MS = 1000, /* the interval between calls, and the length of a long poll */
    PREDICT_TIMEOUT_MS = 1000,
    CONNECT_TIMEOUT_MS = 5000,
    MIN_BACKOFF_MS = 100,
    MAX_BACKOFF_MS = 2000,
    MAX_RESUBMIT_MS = 60000,
    MIN_BYTES_PER_MS = 4, /* the slowest link that deadlines allow for */
};

struct fps_trainer_client {
    fps_edge *edge;
    fps_ctl trainer;
    fps_client *predict_client; /* a second connection, if params.placement is cloud */
    GThread *thread;

    /* Under the edge's lock: */
    char id[FPS_ID_DIGITS + 1]; /* of the streaming job, or empty */
    bool is_connected, is_finishing;

    uint64_t round;         /* the job's open round */
    double last_sent_row;   /* of the batch being sent or trained on, or 0 */
    bool has_logged_outage; /* and not yet its end */
    bool has_dropped;
};

static bool submit(fps_trainer_client *client, GError **error)
{
    fps_edge *edge = client->edge;
    fps_ctl *trainer = &client->trainer;
    struct fps_digest nonce = fps_auth_nonce();
    g_autofree char *id = g_strndup(fps_digest_text(&nonce).hex, FPS_ID_DIGITS);
    g_autofree char *job = fps_job_resolved(edge->job);
    g_autoptr(fps_plan_builder) builder = fps_remote_plan_builder(trainer);
    struct fps_submission submission = {id, (char *)g_get_user_name(), .job = job,
                                        .version = (char *)PACKAGE_VERSION};
    bool ok = fps_ctl_pin_store(trainer, false, error) &&
              fps_forecast_plan_stream(edge->params, &edge->model.scaling, edge->model.batch,
                                       edge->model.speed, builder, error) &&
              fps_store_plan(trainer, &builder->plan, &submission.plan, error) &&
              fps_call(&trainer->caller, FPS_JOB_SUBMIT, &submission, NULL, FPS_BULK_MS, error);
    fps_client_call(trainer->caller.client, FPS_STORE_PIN, &(struct fps_pin){true}, NULL, CALL_MS,
                    NULL);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&edge->lock);
    g_strlcpy(client->id, ok ? id : "", sizeof client->id);
    client->round = NO_ROUND;
    client->last_sent_row = 0;
    return ok;
}

static bool has_window(const fps_edge *edge)
{
    return edge->last_ready_row - edge->last_learned_row >= (double)edge->params->window;
}

/* Returns the next batch, or NULL if none is due. Windows that have piled up go into one batch, so
 * catching up takes one round. */
static GBytes *await_batch(fps_trainer_client *client)
{
    fps_edge *edge = client->edge;
    int64_t until_us = g_get_monotonic_time() + CALL_MS * FPS_US_PER_MS;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&edge->lock);
    if (client->last_sent_row != 0 || !client->is_connected)
        return NULL;
    while (!client->is_finishing && !has_window(edge) &&
           g_cond_wait_until(&edge->changed, &edge->lock, until_us))
        ;
    if (client->is_finishing || !has_window(edge))
        return NULL;
    size_t unseen = (size_t)(edge->last_ready_row - edge->last_learned_row) +
                    fps_lead_rows(&edge->model.scaling);
    size_t max = fps_backlog_rows(edge->params);
    client->has_dropped |= unseen > max;
    client->last_sent_row = edge->last_ready_row;
    return fps_edge_copy_rows(edge, CLAMP(unseen, fps_recent_rows(edge->params), max));
}

static void handle_reply(fps_trainer_client *client, const struct fps_stream_batch *reply)
{
    fps_edge *edge = client->edge;
    size_t size_bytes = g_bytes_get_size(reply->data);
    bool is_learned = client->last_sent_row != 0 && reply->round == client->round + 1 &&
                      size_bytes == g_bytes_get_size(edge->model.batch);
    g_autoptr(GBytes) speed = g_bytes_new(g_bytes_get_data(reply->data, NULL), size_bytes);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&edge->lock);
    if (is_learned) {
        g_bytes_unref(edge->model.speed);
        edge->model.speed = g_steal_pointer(&speed);
        edge->last_learned_row = client->last_sent_row;
    }
    if (reply->round != client->round || !reply->has_batch)
        client->last_sent_row = 0;
    client->round = reply->round;
    if (!client->is_connected)
        g_cond_broadcast(&edge->changed);
    client->is_connected = true;
}

static bool call_job(fps_trainer_client *client, GError **error)
{
    g_autoptr(GBytes) batch = await_batch(client);
    bool waits = client->last_sent_row != 0 || client->round == NO_ROUND;
    struct fps_stream_batch request = {client->id, client->round, batch, FPS_SPEED_TABLE,
                                       .wait_ms = waits ? CALL_MS : 0};
    struct fps_stream_batch reply = {0};
    size_t size_bytes =
        g_bytes_get_size(client->edge->model.batch) + (batch != NULL ? g_bytes_get_size(batch) : 0);
    if (!fps_client_call(client->trainer.caller.client, FPS_JOB_SEND_BATCH, &request, &reply,
                         3 * CALL_MS + (int)(size_bytes / MIN_BYTES_PER_MS), error))
        return false;
    handle_reply(client, &reply);
    fps_wire_clear(&fps_stream_batch_schema, &reply);
    return true;
}

/* Waits for `backoff_ms` after an error. Returns whether to go on. */
static bool back_off(fps_trainer_client *client, const GError *error, int backoff_ms)
{
    fps_edge *edge = client->edge;
    int64_t until_us = g_get_monotonic_time() + backoff_ms * FPS_US_PER_MS;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&edge->lock);
    if (error != NULL)
        client->is_connected = false;
    if (fps_error_status(error) == FPS_NOT_FOUND)
        *client->id = '\0';
    while (error != NULL && !client->is_finishing &&
           g_cond_wait_until(&edge->changed, &edge->lock, until_us))
        ;
    return !client->is_finishing;
}

static void log_connection_change(fps_trainer_client *client, const GError *error)
{
    g_mutex_lock(&client->edge->lock);
    bool is_finishing = client->is_finishing;
    g_mutex_unlock(&client->edge->lock);
    if (is_finishing || (error != NULL) == client->has_logged_outage)
        return;
    client->has_logged_outage = error != NULL;
    if (error != NULL)
        fps_log("going on with the last models: %s", error->message);
    else
        fps_log("the speed model is being trained again");
}

static void *run(void *data)
{
    fps_trainer_client *client = data;
    int backoff_ms = MIN_BACKOFF_MS, resubmit_ms = MIN_BACKOFF_MS;
    for (bool keep_going = true; keep_going;) {
        g_autoptr(GError) error = NULL;
        double learned = client->edge->last_learned_row;
        if (*client->id != '\0' || submit(client, &error))
            call_job(client, &error);
        log_connection_change(client, error);
        /* Resubmissions back off, or a job that fails on every batch would fill the server's
         * history. */
        bool has_ended = fps_error_status(error) == FPS_NOT_FOUND;
        keep_going = back_off(client, error, has_ended ? resubmit_ms : backoff_ms);
        backoff_ms = error != NULL ? MIN(2 * backoff_ms, MAX_BACKOFF_MS) : MIN_BACKOFF_MS;
        resubmit_ms = client->edge->last_learned_row > learned ? MIN_BACKOFF_MS
                      : has_ended ? MIN(2 * resubmit_ms, MAX_RESUBMIT_MS)
                                  : resubmit_ms;
    }
    return NULL;
}

fps_trainer_client *fps_trainer_client_start(fps_edge *edge, GError **error)
{
    g_autoptr(fps_trainer_client) client = g_new(fps_trainer_client, 1);
    *client = (fps_trainer_client){edge, .trainer.options = edge->trainer_options};
    bool predicts_remotely = edge->params->placement == FPS_PLACE_CLOUD;
    if ((client->trainer.caller.client = fps_ctl_dial(&client->trainer, error)) == NULL ||
        (predicts_remotely &&
         (client->predict_client = fps_ctl_dial(&client->trainer, error)) == NULL))
        return NULL;
    client->thread = g_thread_new("trainer-client", run, client);
    int64_t until_us = g_get_monotonic_time() + CONNECT_TIMEOUT_MS * FPS_US_PER_MS;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&edge->lock);
    while (predicts_remotely && !client->is_connected &&
           g_cond_wait_until(&edge->changed, &edge->lock, until_us))
        ;
    return g_steal_pointer(&client);
}

void fps_trainer_client_finish(fps_trainer_client *client)
{
    fps_edge *edge = client->edge;
    fps_client *connection = client->trainer.caller.client;
    g_mutex_lock(&edge->lock);
    client->is_finishing = true;
    g_cond_broadcast(&edge->changed);
    g_autofree char *id = g_strdup(client->id);
    g_mutex_unlock(&edge->lock);
    if (*id != '\0' && fps_client_await(connection, 0))
        fps_client_call(connection, FPS_JOB_CANCEL, &(struct fps_job_query){.id = id}, NULL,
                        CALL_MS, NULL);
    if (connection != NULL)
        fps_client_close(connection);
    g_clear_pointer(&client->thread, g_thread_join);
    if (client->has_dropped)
        fps_log("training fell more than params.backlog windows behind, and skipped the oldest; "
                "to replay a file with every window learned, give it to run as test.path");
    g_clear_pointer(&client->predict_client, fps_client_free);
    fps_ctl_disconnect(&client->trainer);
    g_free(client);
}

bool fps_trainer_client_predict(fps_trainer_client *client, struct fps_samples rows)
{
    if (client->predict_client == NULL)
        return false;
    g_mutex_lock(&client->edge->lock);
    g_autofree char *id = client->is_connected ? g_strdup(client->id) : NULL;
    g_mutex_unlock(&client->edge->lock);
    if (id == NULL || !fps_client_await(client->predict_client, 0))
        return false;
    rows = fps_samples_last(rows, rows.scaling->net.steps + 1);
    g_autoptr(GBytes) request = g_bytes_new(rows.cells, fps_samples_bytes(rows));
    struct fps_stream_batch reply = {0};
    struct fps_sample_row predicted, *last = fps_samples_at(rows, rows.count - 1);
    bool ok = fps_client_call(client->predict_client, FPS_JOB_ASK,
                              &(struct fps_stream_batch){id, .data = request}, &reply,
                              PREDICT_TIMEOUT_MS, NULL) &&
              g_bytes_get_size(reply.data) >= sizeof predicted;
    if (ok)
        memcpy(&predicted, g_bytes_get_data(reply.data, NULL), sizeof predicted);
    fps_wire_clear(&fps_stream_batch_schema, &reply);
    if (!ok || !isfinite(predicted.batch + predicted.speed))
        return false;
    fps_sample_row_set_prediction(last, predicted.batch, predicted.speed);
    return true;
}
