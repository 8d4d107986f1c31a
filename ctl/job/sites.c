#include "ctl/job/sites.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "ctl/connect.h"
#include "ctl/options.h"

#include <string.h>

enum {
    MAX_CHOICES = 100000 /* so that they fit in a message */
};

static bool check_option(const char *option, GHashTable *names, GError **error)
{
    size_t length = strcspn(option, "=");
    if (length == 0 || length > FPS_MAX_WORKER_NAME_BYTES || strlen(option + length) < 2 ||
        strcmp(fps_site_path(option), "-") == 0)
        return fps_fail(error, FPS_INVALID, "--dataset: expected SITE=PATH, not \"%.200s\"",
                        option);
    return g_hash_table_add(names, fps_site_name(option)) ||
           fps_fail(error, FPS_INVALID,
                    "--dataset: site %.*s is given twice; the name before \"=\" is the site's own, "
                    "not the job's input.dataset",
                    (int)length, option);
}

bool fps_sites_check(const fps_ctl *ctl, const fps_job *job, bool needed, GError **error)
{
    char **options = ctl->options.dataset;
    if (job->input.dataset == NULL)
        return options == NULL ||
               fps_fail(error, FPS_INVALID, "--dataset goes with a job that has input.dataset");
    if (options == NULL)
        return !needed || fps_fail(error, FPS_INVALID,
                                   "the job is federated; give --dataset SITE=PATH for each site");
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (; *options != NULL; options++)
        if (!check_option(*options, names, error))
            return false;
    for (char **site = job->input.sites; needed && site != NULL && *site != NULL; site++)
        if (!g_hash_table_contains(names, *site))
            return fps_fail(error, FPS_INVALID, "the job waits for site %s; add --dataset %s=PATH",
                            *site, *site);
    return true;
}

static bool add_profile(const fps_job *job, const char *option, struct fps_resources resources,
                        GArray *profiles, GError **error)
{
    g_autofree char *site = fps_site_name(option);
    struct fps_data data = {0};
    GBytes *description = fps_site_open_data(job, fps_site_path(option), resources, &data, error)
                              ? job->app->sites->profile(job, &data, error)
                              : NULL;
    fps_data_blame_damage(&data, error);
    fps_data_clear(&data);
    if (description == NULL)
        return fps_fail_within(error, "site %s: ", site);
    fps_site_profiles_add(profiles, site, description);
    return true;
}

bool fps_sites_dry_run(const fps_ctl *ctl, const fps_job *job, struct fps_resources resources,
                       fps_plan_builder *builder, GError **error)
{
    g_autoptr(GArray) profiles = fps_site_profiles_new();
    bool ok = true;
    for (char **option = ctl->options.dataset; ok && *option != NULL; option++)
        ok = add_profile(job, *option, resources, profiles, error);
    if (!ok || !fps_site_profiles_merge(profiles, job, builder, error))
        return fps_error_recode(error, FPS_INVALID);
    for (guint i = 0; i < profiles->len; i++) {
        const struct fps_site_profile *profile =
            &g_array_index(profiles, struct fps_site_profile, i);
        if (profile->mismatch != NULL)
            fps_plan_add_note(&builder->plan, "site %s would be left out: %s", profile->site,
                              profile->mismatch);
    }
    return true;
}

/* Only with the plain barrier, for which a job has no `sync`. In other modes, timing decides more
 * than a replay log could repeat. */
static bool chose_by_speed(const fps_job_view *view)
{
    g_autoptr(json_t) job = json_loads(view->record.submission.job, 0, NULL);
    double least_effort = fps_json_number_at(job, "params.least_effort");
    return fps_json_at(job, "sync") == NULL &&
           (strcmp(fps_json_text_at(job, "select.policy"), "utility") == 0 ||
            (least_effort > 0 && least_effort < 1));
}

bool fps_sites_add_replay_log(fps_ctl *ctl, fps_job_view *view, GError **error)
{
    if (!chose_by_speed(view))
        return true;
    g_autoptr(GString) lines = g_string_new(NULL);
    if (!fps_ctl_read_pages(ctl, FPS_JOB_ROUNDS,
                            &(struct fps_page_query){.job = view->record.submission.id}, lines,
                            error))
        return false;
    g_autoptr(json_t) rounds = fps_json_from_lines(lines->str);
    g_autoptr(json_t) choices = json_array();
    for (size_t r = 0; r < json_array_size(rounds); r++) {
        const json_t *round = json_array_get(rounds, r), *sites = fps_json_at(round, "workers");
        for (size_t s = 0; s < json_array_size(sites); s++)
            json_array_append_new(
                choices, json_pack("[Osf]", fps_json_at(round, "round"),
                                   fps_json_text_at(json_array_get(sites, s), "name"),
                                   fps_json_number_at(json_array_get(sites, s), "effort")));
    }
    if (json_array_size(choices) <= MAX_CHOICES)
        json_object_set(view->summary, "choices", choices);
    else
        fps_log("the run made over %d choices of sites, too many to replay", MAX_CHOICES);
    return true;
}

void fps_sites_warn(const json_t *summary)
{
    json_t *excluded = fps_json_at(summary, "excluded_sites");
    for (void *at = json_object_iter(excluded); at != NULL;
         at = json_object_iter_next(excluded, at))
        fps_log("the job went without site %s: %s", json_object_iter_key(at),
                json_string_value(json_object_iter_value(at)));
    const json_t *workers = fps_json_at(summary, "workers");
    g_autoptr(json_t) gone = json_object();
    for (size_t i = 0; i < json_array_size(workers); i++) {
        const json_t *site = json_array_get(workers, i);
        if (!json_is_object(fps_json_at(site, "site")))
            continue;
        double faults = fps_json_number_at(site, "faults.count");
        if (faults > 0)
            fps_log("site %s was at fault in %.0f round%s: %s", fps_json_text_at(site, "name"),
                    faults, fps_plural((uint64_t)faults), fps_json_text_at(site, "faults.last"));
        double missed = fps_json_number_at(site, "missed");
        if (missed > 0 && fps_json_at(summary, "federation") != NULL)
            fps_log("%.0f round%s went without site %s", missed, fps_plural((uint64_t)missed),
                    fps_json_text_at(site, "name"));
        if (fps_json_number_at(site, "units") == 0)
            json_object_set_new(gone, fps_json_text_at(site, "name"), json_true());
        else
            json_object_del(gone, fps_json_text_at(site, "name")); /* it came back */
    }
    for (void *at = json_object_iter(gone); at != NULL; at = json_object_iter_next(gone, at))
        fps_log("site %s had left by the end, so the metrics leave out its records",
                json_object_iter_key(at));
}
