/* Users' queries of the catalog: job.show, job.list, job.rounds and event.list. */
#include "server/catalog/catalog_service_private.h"
#include "server/users/job_access.h"
#include "server/users/visibility.h"

/* A caller that waits for a revision has learnt the full id. Its access may change meanwhile. */
static bool try_show(void *self, fps_request *request, bool last_chance)
{
    fps_catalog_service *service = self;
    const struct fps_job_query *query = request->body;
    g_auto(fps_catalog_job) job = {0};
    GError *error = NULL;
    struct fps_principal caller = request->caller;
    g_autoptr(fps_users) users = caller.users = fps_service_users(service->server->service);
    struct fps_job_reference reference = {query->id, service->server->config->local,
                                          .prefers_id = query->revision != 0};
    bool found =
        fps_resolve_job(service->server->catalog, reference, &caller, FPS_MAY_READ, &job, &error);
    const struct fps_job_update *update =
        found ? g_hash_table_lookup(service->updates, job.record.submission.id) : NULL;
    struct fps_job_record record = job.record;
    record.revision = 1;
    if (update != NULL)
        record = (struct fps_job_record){update->revision, update->summary, job.record.submission,
                                         update->result};
    bool ended = update != NULL ? update->ended : job.ended_at != NULL;
    bool answer = !found || ended || last_chance || record.revision != query->revision;
    if (answer)
        fps_request_finish(request, &record, error);
    return answer;
}

static void show(void *self, fps_request *request)
{
    fps_catalog_service *service = self;
    fps_long_polls_serve(&service->watchers, request,
                         ((struct fps_job_query *)request->body)->wait_ms);
}

/* Replaces the stored summaries of live jobs with the cached ones, which are newer. */
static void use_cached_summaries(const fps_catalog_service *service, struct fps_page *page)
{
    g_auto(GStrv) lines = g_strsplit(page->text, "\n", -1);
    for (char **line = lines; *line != NULL; line++) {
        g_autoptr(json_t) summary = json_loads(*line, 0, NULL);
        const struct fps_job_update *update =
            g_hash_table_lookup(service->updates, fps_json_text_at(summary, "id"));
        if (update != NULL) {
            g_free(*line);
            *line = g_strdup(update->summary);
        }
    }
    g_free(page->text);
    page->text = g_strjoinv("\n", lines);
}

static bool read_page(fps_catalog_service *service, enum fps_listing listing,
                      const struct fps_page_query *query, struct fps_page *page, GError **error)
{
    if (!fps_catalog_page(service->server->catalog, listing, query, page, error))
        return false;
    if (listing == FPS_LIST_JOBS)
        use_cached_summaries(service, page);
    return true;
}

static void serve_page(fps_catalog_service *service, fps_request *request, enum fps_listing listing)
{
    fps_catalog *catalog = service->server->catalog;
    struct fps_page_query *query = request->body;
    struct fps_page page = {0};
    GError *error = NULL;
    bool goes_on = fps_may_list(catalog, &request->caller, listing, query, &error);
    /* An empty page would mean the end, so one that has nothing for the caller is passed over. */
    for (; goes_on; query->after = page.last) {
        g_clear_pointer(&page.text, g_free);
        goes_on = read_page(service, listing, query, &page, &error) && *page.text != '\0';
        if (goes_on)
            fps_hide_private_lines(catalog, &request->caller, listing, &page.text);
        goes_on = goes_on && *page.text == '\0';
    }
    fps_request_finish(request, &page, error);
    g_free(page.text);
}

static void list_jobs(void *self, fps_request *request)
{
    serve_page(self, request, FPS_LIST_JOBS);
}

static void list_events(void *self, fps_request *request)
{
    serve_page(self, request, FPS_LIST_EVENTS);
}

static void list_rounds(void *self, fps_request *request)
{
    serve_page(self, request, FPS_LIST_ROUNDS);
}

void fps_catalog_queries_route(fps_catalog_service *service)
{
    fps_server *server = service->server;
    service->watchers = (struct fps_long_polls){.answer = try_show, .self = service};
    fps_service_route(server->service, FPS_JOB_SHOW, server->catalog_queue, show, service);
    fps_service_route(server->service, FPS_JOB_LIST, server->catalog_queue, list_jobs, service);
    fps_service_route(server->service, FPS_JOB_ROUNDS, server->catalog_queue, list_rounds, service);
    fps_service_route(server->service, FPS_EVENT_LIST, server->catalog_queue, list_events, service);
}
