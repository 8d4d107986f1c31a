#include "server/users/quota.h"

#include "common/base/text.h"
#include "server/table/clients/table_service.h"
#include "server/users/blob_owners.h"
#include "server/users/job_access.h"

#include <inttypes.h>

uint64_t fps_quota_used_bytes(fps_server *server, const char *user)
{
    return fps_blob_owners_bytes(server->blob_owners, user) +
           fps_table_service_bytes_of(server->table_service, user);
}

static uint64_t quota_of(const fps_server *server, const char *name)
{
    g_autoptr(fps_users) users = fps_service_users(server->service);
    const struct fps_user *user = fps_users_find(users, name);
    return user != NULL ? user->max_bytes : 0;
}

uint64_t fps_quota_free_bytes(fps_server *server, const char *user)
{
    uint64_t max_bytes = quota_of(server, user);
    if (max_bytes == 0)
        return UINT64_MAX;
    uint64_t used_bytes = fps_quota_used_bytes(server, user);
    return max_bytes - MIN(used_bytes, max_bytes);
}

static bool fail_full(fps_server *server, const char *user, uint64_t size_bytes, GError **error)
{
    g_autofree char *quota = g_format_size(quota_of(server, user));
    g_autofree char *used = g_format_size(fps_quota_used_bytes(server, user));
    g_autofree char *size = g_format_size(size_bytes);
    return fps_fail(error, FPS_FULL,
                    "%s has a quota of %s, uses %s, and so cannot store %s more; drop a table, or "
                    "ask an administrator for flexpsctl prune --user or a higher --max-bytes",
                    user, quota, used, size);
}

bool fps_quota_check_bytes(fps_server *server, const char *user, uint64_t size_bytes,
                           GError **error)
{
    return size_bytes <= fps_quota_free_bytes(server, user) ||
           fail_full(server, user, size_bytes, error);
}

bool fps_quota_reserve_upload(fps_server *server, const struct fps_user *user, uint64_t size_bytes,
                              GError **error)
{
    uint64_t table_bytes = fps_table_service_bytes_of(server->table_service, user->name);
    return fps_blob_owners_reserve(server->blob_owners, user->name, size_bytes,
                                   user->max_bytes - MIN(table_bytes, user->max_bytes)) ||
           fail_full(server, user->name, size_bytes, error);
}

bool fps_quota_check_jobs(fps_catalog *catalog, const fps_users *users, const char *owner,
                          GError **error)
{
    const struct fps_user *user = fps_users_find(users, fps_users_as_owner(users, owner));
    g_auto(fps_catalog_jobs) jobs = {0};
    if (user == NULL || user->max_jobs == 0)
        return true;
    if (!fps_catalog_list_jobs(catalog, FPS_UNFINISHED_JOBS, &jobs, error))
        return false;
    uint64_t count = 0;
    FPS_EACH (job, jobs.list)
        count += !job->is_damaged && job->ended_at == NULL &&
                 fps_is_job_of(users, user->name, &job->record.submission);
    return count < user->max_jobs ||
           fps_fail(error, FPS_FULL,
                    "%s has a quota of %" PRIu64 " unfinished job%s, and has %" PRIu64
                    "; wait for one, or cancel it",
                    user->name, user->max_jobs, fps_plural(user->max_jobs), count);
}
