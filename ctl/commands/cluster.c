/* flexpsctl status, workers, servers and events */
#include "common/base/text.h"
#include "ctl/commands/commands.h"
#include "ctl/connect.h"
#include "ctl/job/watch.h"
#include "ctl/ui/print.h"
#include "proto/net/address.h"
#include "proto/net/transport.h"

#include <stdio.h>

enum {
    FOLLOW_POLL_MS = 1000 /* notifications may be lost, so poll anyway */
};

static bool show_document(fps_ctl *ctl, enum fps_method method, void (*print)(const json_t *),
                          GError **error)
{
    g_autoptr(json_t) document =
        fps_ctl_connect(ctl, error) ? fps_ctl_call_json(ctl, method, error) : NULL;
    if (document != NULL && ctl->options.json)
        fps_print_json(json_incref(document));
    else if (document != NULL)
        print(document);
    return document != NULL;
}

static void print_status(const json_t *status)
{
    g_autofree char *uptime = fps_text_duration(fps_json_number_at(status, "uptime_seconds"));
    fps_print_field("server", "flexps %s, up %s", fps_json_text_at(status, "version"), uptime);
    fps_print_field("user", "%s", fps_json_text_at(status, "user"));
    const json_t *urls = fps_json_at(status, "listen");
    for (size_t i = 0; i < json_array_size(urls); i++)
        if (json_is_string(json_array_get(urls, i)))
            fps_print_field("listening", "%s", json_string_value(json_array_get(urls, i)));
    fps_print_field("events", "%s", fps_json_text_at(status, "events_listen"));
    if (fps_json_at(status, "certificate.advice") != NULL)
        fps_print_field("warning", "the server's certificate %s; %s",
                        fps_json_text_at(status, "certificate.text"),
                        fps_json_text_at(status, "certificate.advice"));
    const json_t *servers = fps_json_at(status, "servers");
    for (size_t i = 1; i < json_array_size(servers); i++) {
        const json_t *server = json_array_get(servers, i);
        g_autofree char *memory =
            g_format_size((guint64)fps_json_number_at(server, "memory_bytes"));
        const char *problem = fps_json_text_at(server, "problem");
        fps_print_field("shards", "%s, with %s: %s%s%s", fps_json_text_at(server, "url"), memory,
                        fps_json_text_at(server, "state"), *problem != '\0' ? ": " : "", problem);
    }
    double threads = fps_json_number_at(status, "threads");
    fps_print_field("workers", "%.0f, with %.0f thread%s", fps_json_number_at(status, "workers"),
                    threads, fps_plural((guint64)threads));
    fps_print_field("jobs", "%.0f running, %.0f queued", fps_json_number_at(status, "jobs.running"),
                    fps_json_number_at(status, "jobs.queued"));
    if (fps_json_number_at(status, "storage.damaged") > 0)
        fps_print_field("damage", "%.0f known; flexpsctl verify names it",
                        fps_json_number_at(status, "storage.damaged"));
}

bool fps_command_status(fps_ctl *ctl, GError **error)
{
    return show_document(ctl, FPS_SERVER_STATUS, print_status, error);
}

static void print_workers(const json_t *workers)
{
    fps_grid *grid = fps_grid_new("NAME STATE >THREADS >JOBS >UNITS >SPEED >RESERVED");
    for (size_t i = 0; i < json_array_size(workers); i++) {
        const json_t *worker = json_array_get(workers, i);
        fps_grid_add(grid, "%s", fps_json_text_at(worker, "name"));
        fps_grid_add(grid, "%s", fps_json_text_at(worker, "state"));
        for (const char *const *key = (const char *const[]){"threads", "jobs", "units", NULL};
             *key != NULL; key++)
            fps_grid_add(grid, "%.0f", fps_json_number_at(worker, *key));
        if (json_is_number(fps_json_at(worker, "speed")))
            fps_grid_add(grid, "%.2f", fps_json_number_at(worker, "speed"));
        else
            fps_grid_add(grid, "-");
        g_autofree char *reserved =
            g_format_size((guint64)fps_json_number_at(worker, "reserved_bytes"));
        g_autofree char *all = g_format_size((guint64)fps_json_number_at(worker, "memory_bytes"));
        fps_grid_add(grid, "%s of %s", reserved, all);
    }
    fps_grid_print(grid);
}

bool fps_command_workers(fps_ctl *ctl, GError **error)
{
    return show_document(ctl, FPS_WORKER_LIST, print_workers, error);
}

static void print_servers(const json_t *servers)
{
    fps_grid *grid = fps_grid_new("NAME STATE >SHARDS >MEMORY >SPEED");
    for (size_t i = 0; i < json_array_size(servers); i++) {
        const json_t *server = json_array_get(servers, i);
        guint64 rate = (guint64)fps_json_number_at(server, "bytes_per_second");
        g_autofree char *used = g_format_size((guint64)fps_json_number_at(server, "used_bytes"));
        g_autofree char *all = g_format_size((guint64)fps_json_number_at(server, "memory_bytes"));
        g_autofree char *speed = g_format_size(rate);
        fps_grid_add(grid, "%s", fps_json_text_at(server, "name"));
        fps_grid_add(grid, "%s", fps_json_text_at(server, "state"));
        fps_grid_add(grid, "%.0f", fps_json_number_at(server, "shards"));
        fps_grid_add(grid, "%s of %s", used, all);
        fps_grid_add(grid, "%s%s", rate > 0 ? speed : "-", rate > 0 ? "/s" : "");
    }
    fps_grid_print(grid);
}

bool fps_command_servers(fps_ctl *ctl, GError **error)
{
    return show_document(ctl, FPS_SERVER_LIST, print_servers, error);
}

/* JSON is one array, or one event on each line when there is no end to wait for. */
static bool print_new_events(fps_ctl *ctl, struct fps_page_query *query, GError **error)
{
    g_autoptr(GString) lines = g_string_new(NULL);
    if (!fps_ctl_read_pages(ctl, FPS_EVENT_LIST, query, lines, error))
        return false;
    g_autoptr(json_t) events = fps_json_from_lines(lines->str);
    if (ctl->options.json && ctl->options.follow)
        fputs(lines->str, stdout);
    else if (ctl->options.json)
        fps_print_json(json_incref(events));
    for (size_t i = 0; !ctl->options.json && i < json_array_size(events); i++) {
        const json_t *event = json_array_get(events, i);
        const char *job = query->job == NULL ? fps_json_text_at(event, "job") : "";
        fps_print_line("%s  %s%s%s", fps_json_text_at(event, "time"), job, *job != '\0' ? ": " : "",
                       fps_json_text_at(event, "message"));
    }
    fflush(stdout);
    return true;
}

/* Takes the port of the events from the server's status, and the host from the URL that we use. */
static fps_subscription *subscribe(fps_ctl *ctl, GError **error)
{
    g_autoptr(json_t) status = fps_ctl_call_json(ctl, FPS_SERVER_STATUS, error);
    const char *theirs = fps_json_text_at(status, "events_listen");
    if (status == NULL || !fps_address_check(theirs, error))
        return NULL;
    const char *ours = fps_client_current_url(ctl->caller.client);
    bool both_tcp = fps_address_path(ours) == NULL && fps_address_path(theirs) == NULL;
    g_autofree char *url =
        both_tcp ? fps_address_with_host_of(theirs, ours) : fps_address_from_inside(theirs);
    fps_subscription *subscription = fps_subscription_new(url);
    fps_subscription_use_tls(subscription, ctl->tls_dir);
    return subscription;
}

/* A job is followed until it ends, and the cluster until Ctrl-C. */
static bool follow_events(fps_ctl *ctl, struct fps_page_query *query, GError **error)
{
    g_autoptr(fps_subscription) notifications = subscribe(ctl, error);
    g_auto(fps_job_view) view = {0};
    while (notifications != NULL &&
           (query->job == NULL || fps_job_view_load(ctl, query->job, &view, error)) &&
           print_new_events(ctl, query, error)) {
        if (query->job != NULL && fps_job_view_has_ended(&view))
            return true;
        g_bytes_unref(fps_subscription_next(notifications, FOLLOW_POLL_MS));
    }
    return false;
}

bool fps_command_events(fps_ctl *ctl, GError **error)
{
    g_auto(fps_job_view) view = {0};
    if (!fps_ctl_connect_to_history(ctl, error) ||
        (ctl->arguments[0] != NULL && !fps_job_view_load(ctl, ctl->arguments[0], &view, error)))
        return false;
    struct fps_page_query query = {.job = view.record.submission.id};
    return ctl->options.follow ? follow_events(ctl, &query, error)
                               : print_new_events(ctl, &query, error);
}
