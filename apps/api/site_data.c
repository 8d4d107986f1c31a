#include "apps/api/site_data.h"

#include <string.h>

bool fps_site_open_data(const fps_job *job, const char *path, struct fps_resources resources,
                        struct fps_data *data, GError **error)
{
    struct fps_input *input = &data->inputs[FPS_INPUT_TRAINING];
    *input = job->input;
    input->path = g_strdupv((char *[]){(char *)path, NULL});
    data->resources = resources;
    return (data->input = fps_source_open(input, &data->resources, error)) != NULL;
}

static void clear_profile(void *data)
{
    struct fps_site_profile *profile = data;
    g_free((char *)profile->site);
    g_bytes_unref(profile->description);
    g_free(profile->mismatch);
}

GArray *fps_site_profiles_new(void)
{
    GArray *profiles = g_array_new(FALSE, FALSE, sizeof(struct fps_site_profile));
    g_array_set_clear_func(profiles, clear_profile);
    return profiles;
}

void fps_site_profiles_add(GArray *profiles, const char *site, GBytes *description)
{
    struct fps_site_profile profile = {g_strdup(site), .description = description};
    g_array_append_val(profiles, profile);
}

static int by_site(const void *a, const void *b)
{
    return strcmp(((const struct fps_site_profile *)a)->site,
                  ((const struct fps_site_profile *)b)->site);
}

/* A mismatched site that the job can do without is reported later, when it fails to load its
 * data. */
bool fps_site_profiles_merge(GArray *profiles, const fps_job *job, fps_plan_builder *builder,
                             GError **error)
{
    g_array_sort(profiles, by_site);
    struct fps_site_profile *all = (void *)profiles->data;
    if (!job->app->sites->merge_profiles(job, all, profiles->len, builder, error))
        return false;
    for (const struct fps_site_profile *profile = all; profile < all + profiles->len; profile++) {
        if (profile->mismatch != NULL && fps_job_needs_site(job, profile->site))
            return fps_fail(error, FPS_FAILED, "site %s: %s", profile->site, profile->mismatch);
        builder->plan.initial_sites += profile->mismatch == NULL;
    }
    /* A federation merges profiles without waiting for its last sites, so it checks their number
     * itself. */
    return fps_federation_is_set(&job->federation) ||
           fps_aggregate_check(&job->aggregate, builder->plan.initial_sites,
                               "sites whose data fits", error);
}

bool fps_job_needs_site(const fps_job *job, const char *site)
{
    if (job->input.sites == NULL || fps_federation_is_set(&job->federation))
        return job->aggregate.faulty.value == 0;
    return g_strv_contains((const char *const *)job->input.sites, site);
}
