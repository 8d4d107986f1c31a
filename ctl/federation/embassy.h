/* flexpsctl among the replicas of a federation, in place of one server. It follows a job as a site
 * does, so all that it shows has been proven. */
#pragma once

#include "ctl/errand.h"
#include "ctl/folder.h"

/* Sets ctl->embassy from --members and --key. */
bool fps_embassy_open(fps_ctl *ctl, GError **error);
void fps_embassy_close(struct fps_embassy *embassy);

/* Signs the errand's job, sets its id, and returns once an honest replica has it. */
bool fps_embassy_submit(fps_ctl *ctl, fps_errand *errand, GError **error);

/* As job.show. A revision is the height of the job's tree. */
bool fps_embassy_look(struct fps_embassy *embassy, const struct fps_job_query *query,
                      fps_sighting *sighting, GError **error);

/* These two are about the job that was last looked at. */
bool fps_embassy_cancel(struct fps_embassy *embassy, GError **error);
bool fps_embassy_write(struct fps_embassy *embassy, fps_folder *folder, GString *headline,
                       GError **error);

/* Appends a summary of each job, oldest first. */
bool fps_embassy_list(struct fps_embassy *embassy, GString *lines, GError **error);
