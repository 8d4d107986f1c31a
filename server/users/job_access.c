#include "server/users/job_access.h"

static struct fps_object object_of(const struct fps_submission *job)
{
    return (struct fps_object){true, job->owner, job->id};
}

/* A job that was set aside has no owner. */
bool fps_is_job_of(const fps_users *users, const char *owner, const struct fps_submission *job)
{
    return strcmp(fps_users_as_owner(users, job->owner), owner) == 0 ||
           (!job->is_owner_proved && *job->owner != '\0' && strcmp(owner, FPS_DEFAULT_USER) == 0);
}

enum fps_access fps_job_access(const struct fps_principal *caller, const struct fps_submission *job)
{
    return caller->role == FPS_ROLE_USER && fps_is_job_of(caller->users, caller->user->name, job)
               ? FPS_OWNS
               : fps_users_access(caller->users, caller->user, object_of(job));
}

bool fps_check_job_access(const struct fps_principal *caller, const struct fps_submission *job,
                          enum fps_access needs, GError **error)
{
    enum fps_access has = fps_job_access(caller, job);
    if (has < needs && *job->owner == '\0')
        return fps_fail(error, FPS_DENIED,
                        "the record of job %s names no owner, as after damage, so only an "
                        "administrator may see it",
                        job->id);
    return fps_check_access(has, needs, object_of(job), error);
}

struct search {
    const struct fps_principal *caller;
    const char *owner; /* NULL for any */
    bool needs_access;
};

/* A job that was set aside may have been anyone's, so no name leads past it to an older one. The
 * administrator's names also lead to the jobs from before there were users. */
static bool is_wanted(void *self, const fps_catalog_job *job)
{
    const struct search *search = self;
    const struct fps_submission *submission = &job->record.submission;
    if (job->is_set_aside || search->owner == NULL)
        return true;
    return (fps_is_job_of(search->caller->users, search->owner, submission) ||
            (!submission->is_owner_proved && strcmp(search->owner, FPS_ADMIN) == 0)) &&
           (!search->needs_access || fps_job_access(search->caller, submission) > FPS_NO_ACCESS);
}

/* Whether the search goes on: it does after FPS_NOT_FOUND, which this clears. */
static bool misses(fps_catalog *catalog, enum fps_job_key key, const char *text,
                   struct search search, fps_catalog_job *job, GError **error)
{
    if (fps_catalog_find_job(catalog, key, text, is_wanted, &search, job, error) ||
        fps_error_status(*error) != FPS_NOT_FOUND)
        return false;
    g_clear_error(error);
    return true;
}

/* The newest that the caller may read, or else the newest, which is then refused. */
static bool misses_qualified(fps_catalog *catalog, const char *text,
                             const struct fps_principal *caller, fps_catalog_job *job,
                             GError **error)
{
    const char *slash = strchr(text, '/');
    if (slash == NULL)
        return true;
    g_autofree char *name = g_strndup(text, (size_t)(slash - text));
    const char *owner = fps_users_as_owner(caller->users, name);
    return misses(catalog, FPS_JOB_NAME, slash + 1, (struct search){caller, owner, true}, job,
                  error) &&
           misses(catalog, FPS_JOB_NAME, slash + 1, (struct search){caller, owner, false}, job,
                  error);
}

static void fail_not_found(fps_catalog *catalog, const char *text, GError **error)
{
    g_auto(fps_catalog_job) other = {0};
    if (fps_catalog_find_job(catalog, FPS_JOB_NAME, text, NULL, NULL, &other, NULL))
        fps_set_error(error, FPS_NOT_FOUND,
                      "no job of yours has the name \"%.200s\"; another user's is OWNER/NAME, as "
                      "in %s/%.200s",
                      text, other.record.submission.owner, text);
    else
        fps_set_error(error, FPS_NOT_FOUND, "no job has the id or name \"%.200s\"", text);
}

/* A client chooses its job's id, so another's id must not hide one of the caller's names. */
bool fps_resolve_job(fps_catalog *catalog, struct fps_job_reference reference,
                     const struct fps_principal *caller, enum fps_access needs,
                     fps_catalog_job *job, GError **error)
{
    const char *text = reference.text;
    struct search any = {.caller = caller};
    struct search own = {caller,
                         .owner = reference.all_are_own ? NULL : fps_user_as_owner(caller->user)};
    g_autoptr(GError) cause = NULL;
    if (misses(catalog, FPS_JOB_ID, text, reference.prefers_id ? any : own, job, &cause) &&
        misses(catalog, FPS_JOB_NAME, text, own, job, &cause) &&
        misses_qualified(catalog, text, caller, job, &cause) &&
        misses(catalog, FPS_JOB_ID, text, any, job, &cause) &&
        misses(catalog, FPS_JOB_ID_PREFIX, text, any, job, &cause))
        fail_not_found(catalog, text, &cause);
    if (cause == NULL)
        return fps_check_job_access(caller, &job->record.submission, needs, error);
    g_propagate_error(error, g_steal_pointer(&cause));
    return false;
}
