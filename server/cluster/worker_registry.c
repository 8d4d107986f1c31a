#include "server/cluster/worker_registry.h"

#include "server/jobs/job.h"

#define MAX_CALIBRATION_AGE_US (5 * G_TIME_SPAN_MINUTE)

static void notify_jobs(const struct fps_worker_registry *registry,
                        const struct fps_worker_entry *worker)
{
    for (guint i = 0; i < registry->jobs->len; i++)
        fps_live_job_on_worker(registry->jobs->pdata[i], worker);
    registry->after_change(registry->self);
}

static void on_change(void *self, struct fps_worker_entry *worker,
                      enum fps_membership_change change)
{
    struct fps_worker_registry *registry = self;
    if (change == FPS_MEMBERSHIP_JOINED && g_hash_table_contains(registry->drained, worker->name))
        worker->drain_state = FPS_DRAINED;
    if (change == FPS_MEMBERSHIP_JOINED || worker->health == FPS_DEAD)
        notify_jobs(registry, worker);
}

static bool is_in_a_run(const struct fps_worker_registry *registry,
                        const struct fps_worker_entry *worker)
{
    for (guint i = 0; i < registry->jobs->len; i++) {
        const fps_live_job *job = registry->jobs->pdata[i];
        if (job->stage == FPS_JOB_ACTIVE && fps_run_has_worker(job->run, worker->id))
            return true;
    }
    return false;
}

static void set_drain_state(struct fps_worker_registry *registry, struct fps_worker_entry *worker,
                            enum fps_drain_state state)
{
    static const struct {
        const char *type, *message;
    } words[] = {
        [FPS_SERVING] = {"undrained", "takes work again"},
        [FPS_DRAINING] = {"draining", "is handing its units over"},
        [FPS_DRAINED] = {"drained", "is drained"},
    };
    /* A drained worker has ended its sessions, and a new id distinguishes its next ones. */
    if (worker->drain_state == FPS_DRAINED)
        worker->id = ++registry->heartbeats.membership.last_id;
    worker->drain_state = state;
    fps_heartbeat_service_event(&registry->heartbeats, worker->name, words[state].type,
                                words[state].message);
    notify_jobs(registry, worker);
    fps_long_polls_wake(&registry->heartbeats.polls);
}

static void finish_drains(struct fps_worker_registry *registry)
{
    FPS_EACH (worker, registry->heartbeats.membership.workers)
        if (worker->drain_state == FPS_DRAINING && worker->health != FPS_DEAD &&
            !is_in_a_run(registry, worker))
            set_drain_state(registry, worker, FPS_DRAINED);
}

bool fps_worker_registry_drain(struct fps_worker_registry *registry, const char *name, bool undo)
{
    struct fps_worker_entry *worker = fps_membership_named(&registry->heartbeats.membership, name);
    if (worker != NULL && worker->health != FPS_DEAD &&
        (worker->drain_state == FPS_SERVING) != undo)
        set_drain_state(registry, worker, undo ? FPS_SERVING : FPS_DRAINING);
    finish_drains(registry);
    return worker != NULL;
}

/* Drains a worker that is stopping. Its name is not recorded, so it takes work after a restart. */
static void retire(void *self, fps_request *request)
{
    struct fps_worker_registry *registry = self;
    struct fps_worker_entry *worker =
        fps_membership_find(&registry->heartbeats.membership, request->body);
    if (worker != NULL && worker->drain_state == FPS_SERVING)
        set_drain_state(registry, worker, FPS_DRAINING);
    fps_request_reply(request, NULL);
}

static void request_calibrations(void *self, fps_request *request)
{
    struct fps_worker_registry *registry = self;
    int64_t now_us = g_get_monotonic_time();
    FPS_EACH (worker, registry->heartbeats.membership.workers) {
        if (worker->calibration_epoch > 0 &&
            now_us - worker->calibration_asked_us < MAX_CALIBRATION_AGE_US)
            continue;
        worker->calibration = (struct fps_calibration){0};
        worker->calibration_asked_us = now_us;
        worker->calibration_epoch++;
    }
    fps_long_polls_wake(&registry->heartbeats.polls);
    fps_request_reply(request, NULL);
}

static void record_calibration(void *self, fps_request *request)
{
    struct fps_worker_registry *registry = self;
    const struct fps_calibration_report *report = request->body;
    struct fps_worker_entry *worker =
        fps_membership_find(&registry->heartbeats.membership, &report->worker);
    if (worker != NULL && report->calibration.flops > 0)
        worker->calibration = report->calibration;
    fps_request_reply(request, NULL);
}

/* A run's id opens its tables, so a federated job's goes only to its sites. */
static bool may_know(void *self, const struct fps_worker_entry *worker, uint64_t run)
{
    const struct fps_worker_registry *registry = self;
    for (guint i = 0; i < registry->jobs->len; i++) {
        const fps_live_job *job = registry->jobs->pdata[i];
        if (job->run_id == run)
            return fps_holds_dataset(worker, job->submitted->job->input.dataset);
    }
    return false;
}

void fps_worker_registry_start(struct fps_worker_registry *registry)
{
    fps_server *server = registry->heartbeats.server;
    registry->heartbeats.changed = on_change;
    registry->heartbeats.may_know = may_know;
    registry->heartbeats.self = registry;
    fps_heartbeat_service_start(&registry->heartbeats, false);
    fps_service_route(server->service, FPS_WORKER_RETIRE, server->coordinator_queue, retire,
                      registry);
    fps_service_route(server->service, FPS_WORKER_CALIBRATE, server->coordinator_queue,
                      request_calibrations, registry);
    fps_service_route(server->service, FPS_WORKER_CALIBRATED, server->coordinator_queue,
                      record_calibration, registry);
}

void fps_worker_registry_tick(struct fps_worker_registry *registry, int64_t now_us)
{
    fps_heartbeat_service_tick(&registry->heartbeats, now_us);
    finish_drains(registry);
}

void fps_worker_registry_clear(struct fps_worker_registry *registry)
{
    fps_heartbeat_service_clear(&registry->heartbeats);
}
