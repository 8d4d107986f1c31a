/* Who may do what with a job, and which job a caller means.
 *
 * A job that flexps 0.1.0 recorded has an owner that nobody proved, and every holder of user.token
 * could use it. It belongs both to the user of that name and to FPS_DEFAULT_USER. */
#pragma once

#include "proto/rpc/authenticator.h"
#include "server/catalog/catalog.h"

/* Whether the job counts among those of `owner`, which is as fps_user_as_owner gives it. */
bool fps_is_job_of(const fps_users *users, const char *owner, const struct fps_submission *job);

enum fps_access fps_job_access(const struct fps_principal *caller,
                               const struct fps_submission *job);
bool fps_check_job_access(const struct fps_principal *caller, const struct fps_submission *job,
                          enum fps_access needs, GError **error);

struct fps_job_reference {
    const char *text;
    bool all_are_own; /* as on a local server, whose folder is one person's */
    bool prefers_id;  /* of any job, to a name */
};

/* Finds the job, and checks that the caller has the access that it `needs`. In order, a reference
 * is the id of one of the caller's jobs, the name of the newest of them, any id, OWNER/NAME, or a
 * unique prefix of an id. Clear the zeroed `job` whether or not this succeeded. */
bool fps_resolve_job(fps_catalog *catalog, struct fps_job_reference reference,
                     const struct fps_principal *caller, enum fps_access needs,
                     fps_catalog_job *job, GError **error);
