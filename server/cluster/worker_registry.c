#include "server/cluster/worker_registry.h"

#include "server/catalog/catalog_service.h"
#include "server/jobs/job.h"

#define GAUGE_LIFE_US (5 * G_TIME_SPAN_MINUTE)

static void tell_jobs(const struct fps_worker_registry *staff,
                      const struct fps_worker_entry *worker)
{
    for (guint i = 0; i < staff->jobs->len; i++)
        fps_live_job_on_worker(staff->jobs->pdata[i], worker);
    staff->tidy(staff->self);
}

static void on_change(void *self, struct fps_worker_entry *worker,
                      enum fps_membership_change change)
{
    struct fps_worker_registry *staff = self;
    if (change == FPS_MEMBERSHIP_JOINED && g_hash_table_contains(staff->drained, worker->name))
        worker->duty = FPS_DRAINED;
    if (change == FPS_MEMBERSHIP_JOINED || worker->health == FPS_DEAD)
        tell_jobs(staff, worker);
}

static bool is_in_a_run(const struct fps_worker_registry *staff,
                        const struct fps_worker_entry *worker)
{
    for (guint i = 0; i < staff->jobs->len; i++) {
        const fps_live_job *job = staff->jobs->pdata[i];
        if (job->stage == FPS_JOB_ACTIVE && fps_run_has_worker(job->run, worker->id))
            return true;
    }
    return false;
}

static void set_duty(struct fps_worker_registry *staff, struct fps_worker_entry *worker,
                     enum fps_drain_state duty)
{
    static const struct {
        const char *type, *news;
    } words[] = {
        [FPS_SERVING] = {"undrained", "takes work again"},
        [FPS_DRAINING] = {"draining", "is handing its units over"},
        [FPS_DRAINED] = {"drained", "is drained"},
    };
    /* A drained worker has ended its sessions, and a new id tells the next ones from them. */
    if (worker->duty == FPS_DRAINED)
        worker->id = ++staff->muster.roster.last_id;
    worker->duty = duty;
    fps_heartbeat_service_event(&staff->muster, worker->name, words[duty].type, words[duty].news);
    tell_jobs(staff, worker);
    fps_long_polls_wake(&staff->muster.beats);
}

static void finish_drains(struct fps_worker_registry *staff)
{
    FPS_EACH (worker, staff->muster.roster.workers)
        if (worker->duty == FPS_DRAINING && worker->health != FPS_DEAD &&
            !is_in_a_run(staff, worker))
            set_duty(staff, worker, FPS_DRAINED);
}

static void drain(void *self, fps_request *request)
{
    struct fps_worker_registry *staff = self;
    const struct fps_drain *asked = request->body;
    struct fps_worker_entry *worker = fps_membership_named(&staff->muster.roster, asked->name);
    if (worker == NULL && !g_hash_table_contains(staff->drained, asked->name)) {
        fps_request_refuse(request, FPS_NOT_FOUND, "no worker is named \"%.200s\"", asked->name);
        return;
    }
    if (asked->undo)
        g_hash_table_remove(staff->drained, asked->name);
    else
        g_hash_table_add(staff->drained, g_strdup(asked->name));
    if (worker != NULL && worker->health != FPS_DEAD &&
        (worker->duty == FPS_SERVING) != asked->undo)
        set_duty(staff, worker, asked->undo ? FPS_SERVING : FPS_DRAINING);
    finish_drains(staff);
    fps_catalog_service_record_drain(staff->muster.server->desk, request);
}

/* Its name is not drained, so the worker takes work again when it is started again. */
static void retire(void *self, fps_request *request)
{
    struct fps_worker_registry *staff = self;
    struct fps_worker_entry *worker = fps_membership_find(&staff->muster.roster, request->body);
    if (worker != NULL && worker->duty == FPS_SERVING)
        set_duty(staff, worker, FPS_DRAINING);
    fps_request_reply(request, NULL);
}

static void ask_for_gauges(void *self, fps_request *request)
{
    struct fps_worker_registry *staff = self;
    int64_t now_us = g_get_monotonic_time();
    FPS_EACH (worker, staff->muster.roster.workers) {
        if (worker->gaugings > 0 && now_us - worker->gauged_us < GAUGE_LIFE_US)
            continue;
        worker->gauge = (struct fps_calibration){0};
        worker->gauged_us = now_us;
        worker->gaugings++;
    }
    fps_long_polls_wake(&staff->muster.beats);
    fps_request_reply(request, NULL);
}

static void take_gauge(void *self, fps_request *request)
{
    struct fps_worker_registry *staff = self;
    const struct fps_calibration_report *gauging = request->body;
    struct fps_worker_entry *worker = fps_membership_find(&staff->muster.roster, &gauging->worker);
    if (worker != NULL && gauging->gauge.flops > 0)
        worker->gauge = gauging->gauge;
    fps_request_reply(request, NULL);
}

void fps_worker_registry_start(struct fps_worker_registry *staff, char *const *drained)
{
    fps_server *server = staff->muster.server;
    staff->muster.changed = on_change;
    staff->muster.self = staff;
    fps_heartbeat_service_start(&staff->muster, false);
    fps_service_route(server->service, FPS_WORKER_DRAIN, server->control_lane, drain, staff);
    fps_service_route(server->service, FPS_WORKER_RETIRE, server->control_lane, retire, staff);
    fps_service_route(server->service, FPS_WORKER_CALIBRATE, server->control_lane, ask_for_gauges,
                      staff);
    fps_service_route(server->service, FPS_WORKER_CALIBRATED, server->control_lane, take_gauge,
                      staff);
    staff->drained = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (; *drained != NULL; drained++)
        g_hash_table_add(staff->drained, g_strdup(*drained));
}

void fps_worker_registry_tick(struct fps_worker_registry *staff, int64_t now_us)
{
    fps_heartbeat_service_tick(&staff->muster, now_us);
    finish_drains(staff);
}

void fps_worker_registry_clear(struct fps_worker_registry *staff)
{
    fps_heartbeat_service_clear(&staff->muster);
    g_hash_table_unref(staff->drained);
}
