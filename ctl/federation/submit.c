#include "ctl/federation/submit.h"

#include "apps/app.h"

static bool choose_sites(const fps_members *members, const fps_job *job, struct fps_job_spec *spec,
                         GError **error)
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
            *fps_list_add(spec->sites) = (uint64_t)(member - members->all.at);
    return fps_federation_check_sites(job, spec->sites.count, error) &&
           fps_aggregate_check(&job->aggregate, spec->sites.count - spec->faulty,
                               "the sites that are left if the faulty stay silent", error);
}

static bool add_plan(const fps_job *job, const struct fps_data *data, struct fps_job_spec *spec,
                     GError **error)
{
    g_autoptr(fps_plan_builder) builder = fps_plan_builder_new_in_memory();
    if (!job->app->prepare(job, data, builder, error) ||
        !job->app->start(job, data, builder, error))
        return false;
    spec->plan = fps_plan_encode(&builder->plan);
    FPS_EACH (artifact, builder->plan.artifacts)
        fps_list_add(spec->artifacts)->data =
            g_bytes_ref(fps_plan_builder_artifact(builder, artifact->name, NULL));
    return true;
}

/* Setting a key of the section `federation` subjects the job to all of that section's checks. */
static fps_job *with_defaults(const fps_job *job, GError **error)
{
    g_autoptr(json_t) choices = json_object();
    if (job->federation.keep == 0)
        json_object_set_new(choices, "federation.keep", json_integer(FPS_DEFAULT_KEEP));
    return fps_job_with(job, choices, error);
}

GBytes *fps_sign_job(const fps_local_member *local_member, fps_job_runner *runner, GError **error)
{
    g_autoptr(fps_job) job = with_defaults(runner->job, error);
    if (job == NULL)
        return NULL;
    struct fps_job_spec spec = {.job = fps_job_resolved(job),
                                .faulty = job->aggregate.faulty.value,
                                .keep = job->federation.keep};
    g_autoptr(GBytes) signed_job = choose_sites(&local_member->members, job, &spec, error) &&
                                           add_plan(job, &runner->data, &spec, error)
                                       ? fps_signed_job_create(local_member, spec)
                                       : NULL;
    fps_wire_clear(&fps_job_spec_schema, &spec);
    if (signed_job == NULL || g_bytes_get_size(signed_job) <= FPS_MAX_SIGNED_JOB_BYTES)
        return g_steal_pointer(&signed_job);
    fps_set_error(error, FPS_INVALID, "a federation's job may have %d MiB, its init included",
                  FPS_MAX_SIGNED_JOB_BYTES >> 20);
    return NULL;
}
