#include "server/federation/replica.h"

#include "common/base/log.h"
#include "common/os/sd_notify.h"
#include "server/federation/replica_threads.h"
#include "server/long_poll.h"
#include "server/state_dir.h"

#include <stdlib.h>
#include <unistd.h>

enum {
    TICK_MS = 100,
    CALL_THREADS = 8,
};

struct replica {
    const struct fps_server_config *config;
    char *folder;
    int lock_fd;
    fps_service *service;
    struct fps_work_queues queues;

    GMutex lock;
    GPtrArray *jobs;   /* of fps_replica_threads; it only grows */
    uint64_t revision; /* of the list */
    struct fps_long_polls listings;
};

static fps_replica_threads *find(const struct replica *replica, const struct fps_digest *job)
{
    for (guint i = replica->jobs->len; i-- > 0;)
        if (fps_digest_equal(&fps_replica_threads_signed_job(replica->jobs->pdata[i])->digest, job))
            return replica->jobs->pdata[i];
    return NULL;
}

static void on_job_call(void *self, fps_request *request)
{
    struct replica *replica = self;
    const struct fps_digest *job = request->method == FPS_FEDERATION_PUT_STATEMENT
                                       ? &((struct fps_statement_chunk *)request->body)->msg.job
                                   : request->method == FPS_FEDERATION_GET
                                       ? &((struct fps_blob_request *)request->body)->job
                                       : &((struct fps_follow_request *)request->body)->job;
    g_mutex_lock(&replica->lock);
    fps_replica_threads *threads = find(replica, job);
    g_mutex_unlock(&replica->lock);
    if (threads != NULL)
        fps_replica_threads_serve(threads, request);
    else
        fps_request_refuse(request, FPS_NOT_FOUND, "it has no job %s", fps_job_id(job).hex);
}

static bool answer_listing(void *self, fps_request *request, bool last_chance)
{
    const struct replica *replica = self;
    if (((struct fps_job_list *)request->body)->revision == replica->revision && !last_chance)
        return false;
    struct fps_job_list list = {.revision = replica->revision};
    for (guint i = 0; i < replica->jobs->len; i++)
        *fps_list_add(list.jobs) =
            (struct fps_job_entry){fps_replica_threads_signed_job(replica->jobs->pdata[i])->digest,
                                   fps_replica_threads_is_over(replica->jobs->pdata[i])};
    fps_request_reply(request, &list);
    fps_list_clear(list.jobs);
    return true;
}

static void on_listing(void *self, fps_request *request)
{
    struct replica *replica = self;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&replica->lock);
    fps_long_polls_serve(&replica->listings, request,
                         ((struct fps_job_list *)request->body)->wait_ms);
}

/* The limit applies only to submitters. Replicas that each took different jobs would finish
 * none. */
static bool check_job_limit(const struct replica *replica, size_t member, GError **error)
{
    uint64_t open = 0;
    for (guint i = 0; i < replica->jobs->len; i++)
        open += !fps_replica_threads_is_over(replica->jobs->pdata[i]);
    return open < replica->config->max_running_jobs ||
           !fps_member_is(&replica->config->local_member->members, member, FPS_SUBMITTER) ||
           fps_fail(error, FPS_FULL,
                    "it has %" G_GUINT64_FORMAT " jobs running, which is its max_running_jobs",
                    open);
}

static bool admit(struct replica *replica, size_t member, GBytes *bytes, GError **error)
{
    const fps_local_member *local_member = replica->config->local_member;
    g_autoptr(fps_signed_job) signed_job = fps_signed_job_open(bytes, error);
    if (signed_job == NULL ||
        !fps_signed_job_check_members(signed_job, &local_member->members, error))
        return false;
    g_autoptr(fps_state_machine) state_machine = fps_state_machine_new(signed_job, error);
    if (state_machine == NULL)
        return false;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&replica->lock);
    if (find(replica, &signed_job->digest) != NULL)
        return true;
    struct fps_job_id id = fps_job_id(&signed_job->digest);
    g_autofree char *folder = g_build_filename(replica->folder, id.hex, NULL);
    if (!check_job_limit(replica, member, error))
        return false;
    g_autoptr(fps_replica_job) replica_job =
        fps_replica_job_open(local_member, folder, bytes, error);
    if (replica_job == NULL)
        return false;
    if (!fps_digest_equal(&replica_job->tree->signed_job->digest, &signed_job->digest))
        return fps_fail(error, FPS_CONFLICT, "another job has the id %s", id.hex);
    fps_log("job %s: %s, submitted by %s", id.hex, state_machine->job->name,
            signed_job->members.all.at[signed_job->submitter].name);
    g_ptr_array_add(replica->jobs, fps_replica_threads_open(g_steal_pointer(&replica_job)));
    replica->revision++;
    fps_long_polls_wake(&replica->listings);
    return true;
}

static void on_submit(void *self, fps_request *request)
{
    GError *error = NULL;
    admit(self, request->caller.member, ((struct fps_inline_blob *)request->body)->data, &error);
    fps_request_finish(request, NULL, error);
}

/* A job that cannot be read is left alone, and the other replicas go on without us in it. */
static void resume(struct replica *replica)
{
    g_autoptr(GDir) dir = g_dir_open(replica->folder, 0, NULL);
    for (const char *name; dir != NULL && (name = g_dir_read_name(dir)) != NULL;) {
        g_autofree char *folder = g_build_filename(replica->folder, name, NULL);
        g_autoptr(GError) error = NULL;
        fps_replica_job *replica_job =
            fps_replica_job_open(replica->config->local_member, folder, NULL, &error);
        if (replica_job != NULL)
            g_ptr_array_add(replica->jobs, fps_replica_threads_open(replica_job));
        else
            fps_log("taking no part in %s: %s", name, error->message);
    }
}

static bool start(struct replica *replica, GError **error)
{
    const struct fps_server_config *config = replica->config;
    if (!fps_state_dir_lock(config, &replica->lock_fd, error))
        return false;
    fps_work_queue *queue = fps_work_queue_new(&replica->queues, "calls", CALL_THREADS);
    fps_service_route(replica->service, FPS_FEDERATION_SUBMIT, queue, on_submit, replica);
    fps_service_route(replica->service, FPS_FEDERATION_JOBS, queue, on_listing, replica);
    for (enum fps_method method = FPS_FEDERATION_FOLLOW; method <= FPS_FEDERATION_GET; method++)
        fps_service_route(replica->service, method, queue, on_job_call, replica);
    for (char **url = config->listen; *url != NULL; url++) {
        const char *bound = fps_listen(config, fps_service_socket(replica->service), *url, error);
        if (bound == NULL)
            return false;
        fps_log("replica %s, listening on %s",
                config->local_member->members.all.at[config->local_member->self].name, bound);
    }
    resume(replica);
    fps_socket_serve(fps_service_socket(replica->service));
    return true;
}

static bool tick(struct replica *replica, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&replica->lock);
    fps_long_polls_expire(&replica->listings, g_get_monotonic_time());
    for (guint i = 0; i < replica->jobs->len; i++) {
        fps_replica_threads_reap(replica->jobs->pdata[i]);
        const GError *failure = fps_replica_threads_error(replica->jobs->pdata[i]);
        if (failure != NULL)
            return fps_fail(error, FPS_FAILED,
                            "stopping, since it cannot write its votes and blocks to disk: %s",
                            failure->message);
    }
    return true;
}

static void stop(struct replica *replica)
{
    fps_socket_stop_serving(fps_service_socket(replica->service));
    fps_work_queues_finish(&replica->queues);
    fps_long_polls_refuse_all(&replica->listings, FPS_UNREACHABLE, "the replica is stopping");
    g_ptr_array_unref(replica->jobs);
    fps_service_free(replica->service);
    if (replica->lock_fd >= 0)
        close(replica->lock_fd);
    g_free(replica->folder);
}

int fps_replica_main(const struct fps_server_config *config)
{
    struct replica replica = {
        config,
        g_build_filename(config->state_dir, "trees", NULL),
        .lock_fd = -1,
        .service = fps_service_new(NULL, config->local_member),
        .jobs = g_ptr_array_new_with_free_func((GDestroyNotify)fps_replica_threads_close),
        .revision = fps_unique_number(),
        .listings = {answer_listing, .self = &replica},
    };
    g_autoptr(GError) error = NULL;
    if (start(&replica, &error)) {
        struct fps_watchdog watchdog = fps_sd_notify_ready();
        while (!fps_process_await_stop(TICK_MS) && tick(&replica, &error))
            fps_sd_notify_watchdog(&watchdog);
    }
    if (error != NULL)
        fps_log("%s", error->message);
    stop(&replica);
    return error == NULL ? EXIT_SUCCESS : EXIT_FAILURE;
}
