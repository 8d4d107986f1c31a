/* Virtual time, and RPC over a simulated network that drops, duplicates and delays messages. */
#include "common/base/clock.h"
#include "tests/sim/sim_private.h"
#include "tests/support/support.h"

#include <math.h>

#define LATENCY_SECONDS 50e-6
#define FAST_BYTES_PER_SECOND 1e9
#define RETRY_SECONDS 0.5
#define MAX_DELAY_SECONDS 2.0 /* well past a retry, and past several rounds */

struct event {
    int64_t at_us;
    uint64_t number;
    sim_event_fn *handler;
    void *data;
    GDestroyNotify free_data;
};

static void free_event(void *data, G_GNUC_UNUSED void *unused)
{
    struct event *event = data;
    if (event->free_data != NULL)
        event->free_data(event->data);
    g_free(event);
}

static int by_time(const void *a, const void *b, G_GNUC_UNUSED void *unused)
{
    const struct event *first = a;
    const struct event *second = b;
    if (first->at_us != second->at_us)
        return first->at_us < second->at_us ? -1 : 1;
    return first->number < second->number ? -1 : 1;
}

void sim_after(sim *cluster, double seconds, sim_event_fn *handler, void *data,
               GDestroyNotify free_data)
{
    struct event event = {cluster->now_us + (int64_t)(seconds * 1e6), ++cluster->last_number,
                          handler, data, free_data};
    g_sequence_insert_sorted(cluster->events, g_memdup2(&event, sizeof event), by_time, NULL);
}

/* In place of ck_assert, which writes to a file on every call. */
void sim_abort(const sim *cluster, const char *why)
{
    ck_abort_msg("seed %" G_GUINT64_FORMAT ", step %" G_GUINT64_FORMAT ": %s",
                 cluster->options.seed, cluster->history.steps, why);
    abort();
}

void sim_next_event(sim *cluster)
{
    GSequenceIter *first = g_sequence_get_begin_iter(cluster->events);
    if (g_sequence_iter_is_end(first) ||
        fps_seconds(cluster->now_us) > (cluster->job != NULL ? 1e5 : 1e4))
        sim_abort(cluster,
                  test_format("stuck, waiting for %s", cluster->active && cluster->run != NULL
                                                           ? fps_run_wait_reason(cluster->run)
                                                           : "the tables"));
    struct event *event = g_sequence_get(first);
    g_sequence_remove(first);
    cluster->now_us = event->at_us;
    event->handler(cluster, event->data);
    free_event(event, NULL);
    if (++cluster->history.steps == cluster->fault.step)
        cluster->fault.inject(cluster, cluster->fault.target);
}

void sim_inject(sim *cluster, uint64_t steps, void (*inject)(sim *cluster, size_t target),
                size_t target)
{
    cluster->fault.step = cluster->history.steps + steps;
    cluster->fault.inject = inject;
    cluster->fault.target = target;
}

void sim_free_events(sim *cluster)
{
    g_sequence_foreach(cluster->events, free_event, NULL);
    g_sequence_free(cluster->events);
}

double sim_transfer_seconds(const sim *cluster, uint64_t bytes)
{
    double speed = cluster->options.bytes_per_second;
    return LATENCY_SECONDS + (double)bytes / (speed > 0 ? speed : FAST_BYTES_PER_SECOND);
}

/* A server's link carries one message at a time in each direction. Returns how long this one takes
 * to pass, with its wait. */
static double occupy_link(sim *cluster, size_t server, bool sends, size_t bytes)
{
    double speed = cluster->options.server_bytes_per_second, now = fps_seconds(cluster->now_us);
    double *until = &cluster->servers.at[server].busy_until[sends];
    *until = MAX(*until, now) + (double)bytes / (speed > 0 ? speed : FAST_BYTES_PER_SECOND);
    return *until - now;
}

static double travel_seconds(sim *cluster, struct sim_route route, bool reply, size_t bytes)
{
    if (route.from_coordinator && route.server == 0)
        return 0;
    double at_server = occupy_link(cluster, route.server, reply, bytes) + LATENCY_SECONDS;
    return fmax(at_server, route.from_coordinator ? occupy_link(cluster, 0, !reply, bytes)
                                                  : sim_transfer_seconds(cluster, bytes));
}

static void free_message(void *data)
{
    struct sim_message *message = data;
    g_bytes_unref(message->body);
    g_free(message);
}

static bool chance(sim *cluster, double probability, uint64_t *count)
{
    bool happens = fps_random_real(&cluster->random) < probability;
    *count += happens;
    return happens;
}

static void transmit(sim *cluster, struct sim_message message, bool reply, sim_event_fn *arrive)
{
    struct sim_history *history = &cluster->history;
    int *drops_pending = &cluster->drops_pending[message.method][reply];
    if (chance(cluster, *drops_pending > 0 ? 1 : cluster->options.drop, &history->dropped)) {
        *drops_pending -= *drops_pending > 0;
        return;
    }
    for (int copies = 1 + chance(cluster, cluster->options.repeat, &history->repeated); copies > 0;
         copies--) {
        double seconds =
            travel_seconds(cluster, message.route, reply, g_bytes_get_size(message.body));
        if (chance(cluster, cluster->options.delay, &history->delayed))
            seconds += MAX_DELAY_SECONDS * fps_random_real(&cluster->random);
        g_bytes_ref(message.body);
        sim_after(cluster, seconds, arrive, g_memdup2(&message, sizeof message), free_message);
    }
}

static void request_arrives(sim *cluster, void *message)
{
    sim_serve(cluster, message);
}

static bool is_awaited(const struct sim_message *message)
{
    const struct sim_caller *caller = message->caller;
    return caller->request != NULL && caller->call == message->call;
}

static void send_request(sim *cluster, struct sim_caller *caller);

static void time_out(sim *cluster, void *data)
{
    struct sim_message *message = data;
    if (is_awaited(message))
        send_request(cluster, message->caller);
}

static void send_request(sim *cluster, struct sim_caller *caller)
{
    caller->call = ++cluster->last_number;
    struct sim_message message = {caller, caller->call,    caller->method,
                                  FPS_OK, caller->request, caller->route};
    transmit(cluster, message, false, request_arrives);
    message.body = NULL;
    /* Where nothing is lost, repeating a long poll would only slow the simulation. */
    if (cluster->options.drop + cluster->options.repeat + cluster->options.delay == 0 &&
        !cluster->has_forced_drops)
        return;
    sim_after(cluster, RETRY_SECONDS + 2 * sim_transfer_seconds(cluster, FPS_MAX_PAYLOAD_BYTES),
              time_out, g_memdup2(&message, sizeof message), free_message);
}

void sim_cancel_call(struct sim_caller *caller)
{
    g_clear_pointer(&caller->request, g_bytes_unref);
}

void sim_call(sim *cluster, struct sim_caller *caller, enum fps_method method, const void *request)
{
    sim_cancel_call(caller);
    caller->is_answered = false;
    caller->method = method;
    caller->request = fps_wire_to_bytes(fps_methods[method].request, request);
    send_request(cluster, caller);
}

static void reply_arrives(sim *cluster, void *data)
{
    struct sim_message *message = data;
    if (!is_awaited(message))
        return;
    sim_cancel_call(message->caller);
    message->caller->is_answered = true;
    message->caller->on_reply(cluster, message->caller, message->status, message->body);
}

void sim_reply(sim *cluster, const struct sim_message *request, enum fps_status status,
               const void *reply)
{
    g_autoptr(GBytes) body = fps_wire_to_bytes(fps_methods[request->method].reply, reply);
    transmit(cluster,
             (struct sim_message){request->caller, request->call, request->method, status, body,
                                  request->route},
             true, reply_arrives);
}

void sim_drop_next(sim *cluster, enum fps_method method, bool reply)
{
    cluster->drops_pending[method][reply]++;
    cluster->has_forced_drops = true;
}
