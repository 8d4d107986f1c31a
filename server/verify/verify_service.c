#include "server/verify/verify_service.h"

#include "common/base/clock.h"
#include "server/catalog/catalog_service.h"
#include "server/verify/verify.h"

enum {
    CHECKPOINTS_SECONDS = 10,
    FIRST_PASS_SECONDS = 600,
    PAUSE_PER_WORK = 19, /* so a background pass takes a twentieth of a core, or of the disk */
    MIN_WORK_US = 2000,
    MAX_EVENTS = 20, /* of one pass */
};

/* A kind of background pass. */
struct schedule {
    atomic_bool is_running;
    _Atomic int64_t ended_us;
};

struct fps_verify_service {
    fps_server *server;
    struct schedule of_checkpoints, of_all;
    GHashTable *verdicts; /* of the passes over checkpoints */
    GMutex repair_lock;

    GMutex lock;
    GCond halted;
    bool is_halted;
    json_t *checkpoint_damage, *history_damage; /* sentences, from the last pass over each */
    int64_t verified_us;
};

struct pacer {
    fps_verify_service *service;
    bool is_slow;
    int64_t resumed_us;
};

static bool goes_on(void *self)
{
    struct pacer *pacer = self;
    fps_verify_service *service = pacer->service;
    int64_t now_us = g_get_monotonic_time(), work_us = now_us - pacer->resumed_us;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    if (pacer->is_slow && work_us >= MIN_WORK_US) {
        int64_t until_us = now_us + MIN(work_us * PAUSE_PER_WORK, FPS_US_PER_SECOND);
        while (!service->is_halted && g_cond_wait_until(&service->halted, &service->lock, until_us))
            ;
        pacer->resumed_us = g_get_monotonic_time();
    }
    return !service->is_halted;
}

static bool contains(const json_t *sentences, const json_t *sentence)
{
    for (size_t i = 0; i < json_array_size(sentences); i++)
        if (json_equal(json_array_get(sentences, i), sentence))
            return true;
    return false;
}

/* Replaces `*known` with what the pass has found from `first` on, and records what is new. */
static void record(fps_verify_service *service, const json_t *found, size_t first, json_t **known)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    json_t *unrepaired = json_array();
    for (size_t i = first; i < json_array_size(found); i++) {
        json_t *what = json_object_get(json_array_get(found, i), "what");
        bool repaired = json_is_true(json_object_get(json_array_get(found, i), "repaired"));
        if (!repaired)
            json_array_append_new(unrepaired, json_copy(what));
        if (i - first < MAX_EVENTS && (repaired || !contains(*known, what)))
            fps_catalog_service_event(service->server->catalog_service, NULL,
                                      repaired ? "damage_repaired" : "damage_found", NULL, "%s",
                                      json_string_value(what));
    }
    json_decref(*known);
    *known = unrepaired;
}

/* Returns what `flexpsctl verify --json` prints, or NULL if the server is stopping. */
static json_t *run_pass(fps_verify_service *service, struct fps_verification pass, bool is_slow)
{
    struct pacer pacer = {service, is_slow, g_get_monotonic_time()};
    g_autoptr(json_t) damage = pass.damage = json_array();
    g_autoptr(json_t) set_aside = pass.set_aside = json_array();
    pass.server = service->server;
    pass.pace = (struct fps_read_pace){goes_on, &pacer};
    fps_verify_checkpoints(&pass);
    record(service, damage, 0, &service->checkpoint_damage);
    if (pass.verdicts == NULL) {
        size_t first = json_array_size(damage);
        fps_verify_history(&pass);
        record(service, damage, first, &service->history_damage);
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
        service->verified_us = g_get_monotonic_time();
    }
    return goes_on(&pacer) ? json_pack("{so so sO sO}", "files", fps_json_count(pass.files),
                                       "bytes", fps_json_count(pass.size_bytes), "damage", damage,
                                       "set_aside", set_aside)
                           : NULL;
}

static void verify(void *self, fps_request *request)
{
    fps_verify_service *service = self;
    bool repair = ((const struct fps_verify_request *)request->body)->repair;
    g_autoptr(GMutexLocker) locker = repair ? g_mutex_locker_new(&service->repair_lock) : NULL;
    json_t *result = run_pass(service, (struct fps_verification){.repair = repair}, false);
    if (result != NULL)
        fps_request_reply_json(request, result);
    else
        fps_request_refuse(request, FPS_UNREACHABLE, "it is stopping");
}

static void run_in_background(void *self, void *data)
{
    fps_verify_service *service = self;
    struct schedule *schedule = data;
    GHashTable *verdicts = schedule == &service->of_checkpoints ? service->verdicts : NULL;
    json_decref(run_pass(service, (struct fps_verification){.verdicts = verdicts}, true));
    schedule->ended_us = g_get_monotonic_time();
    schedule->is_running = false;
}

static void start_if_due(fps_verify_service *service, struct schedule *schedule, double seconds)
{
    int64_t since_us = MAX(schedule->ended_us, service->server->started_us);
    if (fps_seconds(g_get_monotonic_time() - since_us) >= seconds &&
        !atomic_exchange(&schedule->is_running, true))
        fps_work_queue_post(service->server->blocking_queue, run_in_background, service, schedule);
}

void fps_verify_service_tick(fps_verify_service *service)
{
    double seconds = service->server->config->verify_seconds;
    if (seconds == 0 || service->server->config->local)
        return;
    start_if_due(service, &service->of_checkpoints, MIN(seconds, CHECKPOINTS_SECONDS));
    start_if_due(service, &service->of_all,
                 service->of_all.ended_us == 0 ? MIN(seconds, FIRST_PASS_SECONDS) : seconds);
}

fps_verify_service *fps_verify_service_new(fps_server *server)
{
    fps_verify_service *service = g_new0(fps_verify_service, 1);
    service->server = server;
    service->verdicts = fps_verdicts_new();
    service->checkpoint_damage = json_array();
    service->history_damage = json_array();
    fps_service_route(server->service, FPS_SERVER_VERIFY, server->blocking_queue, verify, service);
    return service;
}

void fps_verify_service_halt(fps_verify_service *service)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    service->is_halted = true;
    g_cond_broadcast(&service->halted);
}

void fps_verify_service_free(fps_verify_service *service)
{
    g_hash_table_unref(service->verdicts);
    json_decref(service->checkpoint_damage);
    json_decref(service->history_damage);
    g_free(service);
}

json_t *fps_verify_service_json(fps_verify_service *service)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&service->lock);
    json_t *damage = json_deep_copy(service->checkpoint_damage);
    g_autoptr(json_t) of_history = json_deep_copy(service->history_damage);
    json_array_extend(damage, of_history);
    return json_pack("{so so so}", "damaged", fps_json_count(json_array_size(damage)), "damage",
                     damage, "verified_seconds",
                     service->verified_us != 0 ? fps_json_seconds(fps_seconds(
                                                     g_get_monotonic_time() - service->verified_us))
                                               : json_null());
}
