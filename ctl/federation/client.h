/* The federation client, through which flexpsctl uses replicas in place of one server. It follows a
 * job's committed blocks as a site does, so all that it shows has been verified. */
#pragma once

#include "ctl/job/output_dir.h"
#include "ctl/job/runner.h"

/* Sets ctl->federation from --members and --key. */
bool fps_federation_client_open(fps_ctl *ctl, GError **error);
void fps_federation_client_close(struct fps_federation_client *client);

/* Signs the runner's job, sets its id, and returns once an honest replica has it. */
bool fps_federation_client_submit(fps_ctl *ctl, fps_job_runner *runner, GError **error);

/* Does what the method job.show does. A revision is the height of the job's tree. */
bool fps_federation_client_show(struct fps_federation_client *client,
                                const struct fps_job_query *query, fps_job_view *view,
                                GError **error);

/* These two act on the job that was last shown or submitted. */
bool fps_federation_client_cancel(struct fps_federation_client *client, GError **error);
bool fps_federation_client_write(struct fps_federation_client *client, fps_output_dir *folder,
                                 GString *headline, GError **error);

/* Appends a summary of each job, oldest first. */
bool fps_federation_client_list(struct fps_federation_client *client, GString *lines,
                                GError **error);
