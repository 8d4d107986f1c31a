#include "server/users/visibility.h"

#include "common/base/settings.h"
#include "server/users/job_access.h"

struct viewer {
    fps_catalog *catalog;
    const struct fps_principal *caller;
    json_t *readable; /* by job id, as far as it has been looked up */
};

static bool may_read_job(const struct viewer *viewer, const char *id)
{
    if (json_object_get(viewer->readable, id) == NULL) {
        g_auto(fps_catalog_job) job = {0};
        bool may = fps_catalog_get_job(viewer->catalog, id, &job, NULL) &&
                   fps_job_access(viewer->caller, &job.record.submission) > FPS_NO_ACCESS;
        json_object_set_new(viewer->readable, id, json_boolean(may));
    }
    return json_is_true(json_object_get(viewer->readable, id));
}

static void append_job(const struct viewer *viewer, const char *line, const json_t *summary,
                       GString *out)
{
    if (may_read_job(viewer, fps_json_text_at(summary, "id"))) {
        g_string_append_printf(out, "%s\n", line);
        return;
    }
    json_t *public = json_pack("{sb}", "private", true);
    for (const char *const *key =
             FPS_WORDS("version", "id", "name", "owner", "app", "state", "submitted", "ended");
         *key != NULL; key++)
        json_object_set(public, *key, json_object_get(summary, *key));
    g_autofree char *text = fps_json_line(public);
    g_string_append_printf(out, "%s\n", text);
}

/* Other events of the cluster, such as those of damage, may name anyone's files. */
static bool is_public(const char *type)
{
    return g_str_has_prefix(type, "worker_") || g_str_has_prefix(type, "server_") ||
           strcmp(type, "pruned") == 0;
}

static bool may_read_event(const struct viewer *viewer, const json_t *event)
{
    const struct fps_principal *caller = viewer->caller;
    const char *job = fps_json_text_at(event, "job"), *table = fps_json_text_at(event, "table");
    const char *owner = fps_json_text_at(event, "owner");
    struct fps_object object = {false, (char *)(*owner != '\0' ? owner : FPS_DEFAULT_USER),
                                (char *)table};
    if (strcmp(fps_json_text_at(event, "user"), caller->user->name) == 0)
        return true;
    if (*job != '\0')
        return may_read_job(viewer, job);
    return *table != '\0' ? fps_users_access(caller->users, caller->user, object) > FPS_NO_ACCESS
                          : is_public(fps_json_text_at(event, "type"));
}

static void append_event(const struct viewer *viewer, const char *line, const json_t *event,
                         GString *out)
{
    if (may_read_event(viewer, event))
        g_string_append_printf(out, "%s\n", line);
}

bool fps_may_list(fps_catalog *catalog, const struct fps_principal *caller,
                  enum fps_listing listing, const struct fps_page_query *query, GError **error)
{
    g_auto(fps_catalog_job) job = {0};
    return caller->role == FPS_ROLE_ADMIN || listing == FPS_LIST_JOBS ||
           (listing == FPS_LIST_EVENTS && *query->job == '\0') ||
           (fps_catalog_get_job(catalog, query->job, &job, error) &&
            fps_check_job_access(caller, &job.record.submission, FPS_MAY_READ, error));
}

void fps_hide_private_lines(fps_catalog *catalog, const struct fps_principal *caller,
                            enum fps_listing listing, char **lines)
{
    if (caller->role == FPS_ROLE_ADMIN || listing == FPS_LIST_ROUNDS)
        return;
    g_autoptr(json_t) readable = json_object();
    g_auto(GStrv) all = g_strsplit(*lines, "\n", -1);
    GString *out = g_string_new(NULL);
    for (char **line = all; *line != NULL; line++) {
        g_autoptr(json_t) value = json_loads(*line, 0, NULL);
        if (value != NULL)
            (listing == FPS_LIST_JOBS ? append_job : append_event)(
                &(struct viewer){catalog, caller, readable}, *line, value, out);
    }
    g_free(*lines);
    *lines = g_string_free(out, FALSE);
}
