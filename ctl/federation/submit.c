#include "ctl/federation/submit.h"

#include "apps/app.h"

static bool choose_sites(const fps_members *members, const fps_job *job,
                         struct fps_job_spec *mandate, GError **error)
{
    for (char **name = job->input.sites; name != NULL && *name != NULL; name++) {
        const struct fps_member *member = fps_members_find(members, *name);
        if (member == NULL || member->role != FPS_SITE)
            return fps_fail(error, FPS_INVALID, "input.sites: the members have no site \"%s\"",
                            *name);
    }
    FPS_EACH (member, members->all)
        if (member->role == FPS_SITE &&
            (job->input.sites == NULL ||
             g_strv_contains((const char *const *)job->input.sites, member->name)))
            *fps_list_add(mandate->sites) = (uint64_t)(member - members->all.at);
    return fps_federation_check_sites(job, mandate->sites.count, error) &&
           fps_aggregate_check(&job->aggregate, mandate->sites.count - mandate->faulty,
                               "the sites that are left if the faulty stay silent", error);
}

static bool add_plan(const fps_job *job, const struct fps_data *data, struct fps_job_spec *mandate,
                     GError **error)
{
    g_autoptr(fps_plan_builder) draft = fps_plan_builder_new_in_memory();
    if (!job->app->prepare(job, data, draft, error) || !job->app->start(job, data, draft, error))
        return false;
    mandate->plan = fps_plan_encode(&draft->plan);
    FPS_EACH (attachment, draft->plan.attachments)
        fps_list_add(mandate->attachments)->data =
            g_bytes_ref(fps_plan_builder_artifact(draft, attachment->name, NULL));
    return true;
}

/* With a key of the section `federation`, the job is held to all that goes with it. */
static fps_job *complete(const fps_job *job, GError **error)
{
    g_autoptr(json_t) choices = json_object();
    if (job->federation.keep == 0)
        json_object_set_new(choices, "federation.keep", json_integer(FPS_DEFAULT_KEEP));
    return fps_job_with(job, choices, error);
}

GBytes *fps_signed_job_of(const fps_local_member *party, fps_job_runner *errand, GError **error)
{
    g_autoptr(fps_job) job = complete(errand->job, error);
    if (job == NULL)
        return NULL;
    struct fps_job_spec mandate = {.job = fps_job_resolved(job),
                                   .faulty = job->aggregate.faulty.value,
                                   .keep = job->federation.keep};
    g_autoptr(GBytes) charter = choose_sites(&party->members, job, &mandate, error) &&
                                        add_plan(job, &errand->data, &mandate, error)
                                    ? fps_signed_job_create(party, mandate)
                                    : NULL;
    fps_wire_clear(&fps_job_spec_schema, &mandate);
    if (charter == NULL || g_bytes_get_size(charter) <= FPS_MAX_SIGNED_JOB_BYTES)
        return g_steal_pointer(&charter);
    fps_set_error(error, FPS_INVALID, "a federation's job may have %d MiB, its init included",
                  FPS_MAX_SIGNED_JOB_BYTES >> 20);
    return NULL;
}
