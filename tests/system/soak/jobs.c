/* The soak's jobs. A run may fail because of a fault, if it says so, but may never give another
 * model. */
#include "tests/system/soak/soak.h"

static const struct kind {
    const char *name, *generator, *input, *members;
} kinds[JOB_KINDS] = {
    {"pagerank", "graph --scale 14 --degree 2", "graph.txt",
     "'app': 'pagerank', 'iterations': 100, 'params': {'tolerance': 0, 'damping': 0.9999}"},
    {"mf", "ratings --users 600 --items 50 --ratings 2000", "ratings.txt",
     "'app': 'mf', 'iterations': 40, 'params': {'rank': 8}"},
    {"lda", "corpus --documents 100 --words 500 --length 30", "corpus.txt",
     "'app': 'lda', 'iterations': 80, 'params': {'topics': 20, 'exchanges': 1}"},
    {"mlp", "table --records 256", "narrow.csv",
     "'app': 'mlp', 'iterations': 3, 'params': {'hidden': [900, 900]}"},
    {"pipeline", "table --records 2000 --features 20", "wide.csv",
     "'app': 'linear', 'iterations': 10, 'params': {'solver': 'lbfgs'}, "
     "'pipeline': [{'op': 'standardize'}, {'op': 'cosine', 'features': 512}]"},
};

/* What a run may say when it fails. */
static const char *const causes[] = {"No space left on device", "disk is full", "damaged", NULL};

void jobs_prepare(struct soak *soak)
{
    for (size_t i = 0; i < JOB_KINDS; i++) {
        const struct kind *kind = &kinds[i];
        g_autofree char *text =
            g_strdup_printf("{%s, 'input': {'path': '%s'}, 'units': 8, 'checkpoint_seconds': 0.3}",
                            kind->members, kind->input);
        command_run(0, "flexpsctl generate %s --output %s", kind->generator, kind->input);
        test_write(test_format("%s.json", kind->name), g_strdelimit(text, "'", '"'));
        const char *summary =
            command_run(0, "flexpsctl run %s.json --local --json", kind->name)->out;
        soak->jobs[i] =
            (struct job){.name = kind->name, .digest = summary_digest(system_json(summary))};
    }
}

static void check_digest(const struct job *job, const json_t *summary)
{
    if (strcmp(summary_digest(summary), job->digest) == 0)
        return;
    const char *id = fps_json_text_at(summary, "id");
    g_autofree char *text = fps_json_pretty(summary);
    soak_log("%s", text);
    ck_abort_msg("%s job %s has a wrong digest", job->name, id);
}

static void check_failure(const struct job *job)
{
    const char *err = job->run->err, *last = g_strrstr(err, "flexpsctl: ");
    last = last != NULL ? last : err;
    soak_log("%s failed: %.*s", job->name, (int)strcspn(last, "\n"), last);
    const char *const *cause = causes;
    while (*cause != NULL && strstr(last, *cause) == NULL)
        cause++;
    ck_assert_msg(*cause != NULL && !job->must_succeed, "%s failed: %.1500s", job->name, last);
}

/* Whether the job has no run any more. */
static bool collect(struct job *job)
{
    struct test_exit result;
    if (job->run == NULL || !test_process_wait(job->run->process, 0, &result, NULL))
        return job->run == NULL;
    command_finish(job->run, result.status);
    if (result.status == 0)
        check_digest(job, system_json(job->run->out));
    else
        check_failure(job);
    *(result.status == 0 ? &job->successes : &job->failures) += 1;
    job->has_just_failed = result.status != 0;
    job->run = NULL;
    return true;
}

static void start(const struct soak *soak, struct job *job)
{
    job->run = ctl_start(&soak->cluster, "run %s.json --json", job->name);
}

/* A full disk would refuse one submission after another. */
void jobs_supervise(struct soak *soak)
{
    for (struct job *job = soak->jobs; job < soak->jobs + JOB_KINDS; job++)
        if (collect(job) && !(job->has_just_failed && soak->is_disk_full))
            start(soak, job);
}

static void await_all(struct soak *soak)
{
    for (struct job *job = soak->jobs; job < soak->jobs + JOB_KINDS; job++)
        AWAIT((daemons_supervise(soak), collect(job)));
}

static bool is_idle(const struct soak *soak)
{
    const json_t *status = ctl_json(&soak->cluster, "status");
    return fps_json_number_at(status, "jobs.running") + fps_json_number_at(status, "jobs.queued") ==
           0;
}

/* A job whose client has given up on a full disk must end too. */
void jobs_finish(struct soak *soak)
{
    await_all(soak);
    AWAIT(is_idle(soak));
    for (struct job *job = soak->jobs; job < soak->jobs + JOB_KINDS; job++) {
        job->must_succeed = true;
        start(soak, job);
    }
    await_all(soak);
}

void jobs_check_catalog(const struct soak *soak)
{
    const json_t *summaries = ctl_json(&soak->cluster, "jobs");
    for (size_t i = 0; i < json_array_size(summaries); i++) {
        const json_t *summary = json_array_get(summaries, i);
        for (const struct job *job = soak->jobs; job < soak->jobs + JOB_KINDS; job++)
            if (strcmp(fps_json_text_at(summary, "name"), job->name) == 0 &&
                strcmp(fps_json_text_at(summary, "state"), "succeeded") == 0)
                check_digest(job, summary);
    }
}
