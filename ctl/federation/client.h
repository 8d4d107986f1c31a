/* flexpsctl among the replicas of a federation, in place of one server. It follows a job as a site
 * does, so all that it shows has been proven. */
#pragma once

#include "ctl/job/output_dir.h"
#include "ctl/job/runner.h"

/* Sets ctl->embassy from --members and --key. */
bool fps_federation_client_open(fps_ctl *ctl, GError **error);
void fps_federation_client_close(struct fps_federation_client *client);

/* Signs the errand's job, sets its id, and returns once an honest replica has it. */
bool fps_federation_client_submit(fps_ctl *ctl, fps_job_runner *runner, GError **error);

/* As job.show. A revision is the height of the job's tree. */
bool fps_federation_client_show(struct fps_federation_client *client,
                                const struct fps_job_query *query, fps_job_view *view,
                                GError **error);

/* These two are about the job that was last looked at. */
bool fps_federation_client_cancel(struct fps_federation_client *client, GError **error);
bool fps_federation_client_write(struct fps_federation_client *client, fps_output_dir *folder,
                                 GString *headline, GError **error);

/* Appends a summary of each job, oldest first. */
bool fps_federation_client_list(struct fps_federation_client *client, GString *lines,
                                GError **error);
