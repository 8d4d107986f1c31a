/* flexpsctl reproduce, which runs a recorded job or a bundle again and compares the models. */
#include "common/os/memory/spill_buffer.h"
#include "ctl/archive/bundle.h"
#include "ctl/archive/input_extract.h"
#include "ctl/commands/commands.h"
#include "ctl/connect.h"
#include "ctl/job/output.h"
#include "ctl/job/output_dir.h"
#include "ctl/job/runner.h"
#include "ctl/job/sites.h"
#include "ctl/job/watch.h"
#include "ctl/options.h"
#include "ctl/ui/print.h"

#define SUFFIX "-reproduced"

struct original {
    fps_recorded_job recorded;
    char *reference;   /* an id, a name, or the path of a bundle */
    fps_tmpdir *files; /* its extracted input, in a folder for each key */
    bool bundled;
};

static void original_clear(struct original *original)
{
    fps_recorded_job_clear(&original->recorded);
    g_free(original->reference);
    g_clear_pointer(&original->files, fps_tmpdir_free);
}

/* Whether --set names these files, or their section. */
static bool is_replaced(const fps_ctl *ctl, const char *key)
{
    for (char **override = ctl->options.set; override != NULL && *override != NULL; override++) {
        size_t length = strcspn(*override, "=");
        if (strncmp(*override, key, length) == 0 && (key[length] == '\0' || key[length] == '.'))
            return true;
    }
    return false;
}

static bool restore(fps_ctl *source_ctl, const fps_job_view *view, struct original *original,
                    GError **error)
{
    original->recorded = fps_recorded_job_of(view);
    g_autoptr(fps_input_extractor) extractor = fps_input_extractor_new(
        original->files, fps_recorded_job_archived_bytes(&original->recorded), error);
    struct fps_input_archive_sink sink = fps_input_extractor_sink(extractor);
    bool ok = extractor != NULL;
    fps_print_progress("%s: restoring the input", fps_json_text_at(view->summary, "name"));
    FPS_EACH (input, view->record.submission.inputs)
        if (ok && fps_digest_is_set(&input->listing) && !is_replaced(source_ctl, input->key))
            ok = fps_input_archive_read(source_ctl, input, &sink, error);
    return ok;
}

static bool has_local_records(const fps_ctl *ctl)
{
    g_autofree char *folder = fps_local_state_dir(ctl);
    g_autofree char *store = g_build_filename(folder, "store", NULL);
    return g_file_test(store, G_FILE_TEST_IS_DIR);
}

static bool find_at(const fps_ctl *ctl, bool local, struct original *original, GError **error)
{
    fps_ctl source_ctl = {.options = ctl->options};
    g_auto(fps_job_view) view = {0};
    if (local && !has_local_records(ctl))
        return fps_fail(error, FPS_NOT_FOUND, "no job has the id or name \"%.200s\"",
                        original->reference);
    bool ok = (local ? fps_local_start(&source_ctl, (struct fps_cluster_size){0}, error)
                     : fps_ctl_connect(&source_ctl, error)) &&
              fps_job_view_load(&source_ctl, original->reference, &view, error) &&
              fps_sites_add_replay_log(&source_ctl, &view, error) &&
              restore(&source_ctl, &view, original, error);
    fps_ctl_disconnect(&source_ctl);
    return ok;
}

/* Looks in the history of the place where the job is to run, local or cluster, and then in the
 * other. */
static bool find(const fps_ctl *ctl, struct original *original, GError **error)
{
    bool local = ctl->options.local || ctl->options.slurm;
    if (find_at(ctl, local, original, error))
        return true;
    if (fps_error_status(*error) != FPS_NOT_FOUND || original->recorded.summary != NULL)
        return false;
    g_autoptr(GError) first = g_steal_pointer(error);
    if (find_at(ctl, !local, original, error))
        return true;
    /* If no server was named, failing to reach the default one is not the error to report. */
    if (local && fps_ctl_target(ctl).url == NULL && original->recorded.summary == NULL) {
        g_clear_error(error);
        g_propagate_error(error, g_steal_pointer(&first));
    }
    return false;
}

/* Whether it has the form of an id, a name or OWNER/NAME, rather than of a mistyped path. */
static bool may_name_job(const char *given)
{
    g_auto(GStrv) parts = g_strsplit(given, "/", -1);
    return g_strv_length(parts) < 2 ||
           (g_strv_length(parts) == 2 && fps_check_user_name(parts[0], NULL) && *parts[1] != '\0' &&
            !g_str_has_suffix(given, ".tar"));
}

/* An output folder stands for the run that wrote it. */
static bool read_argument(const char *given, struct original *original, GError **error)
{
    bool is_folder = g_file_test(given, G_FILE_TEST_IS_DIR);
    g_autoptr(json_t) summary = is_folder ? fps_output_dir_summary(given) : NULL;
    original->bundled =
        strcmp(given, "-") == 0 || (!is_folder && g_file_test(given, G_FILE_TEST_EXISTS));
    original->reference = g_strdup(summary != NULL ? fps_json_text_at(summary, "id") : given);
    if (summary != NULL && *original->reference == '\0')
        return fps_fail(error, FPS_INVALID, "%s is not from a recorded run", given);
    return original->bundled || summary != NULL || may_name_job(given) ||
           fps_fail(error, FPS_NOT_FOUND, "%s: no such bundle or output folder", given);
}

static bool open_bundle(const fps_ctl *ctl, struct original *original, GError **error)
{
    return fps_ctl_check_server_option(ctl, error) &&
           fps_bundle_open(original->reference, original->files, &original->recorded, error);
}

/* Drops the settings that belong to one machine, and renames the job, since a name refers to its
 * newest run and would no longer find the original. */
static void make_portable(json_t *job)
{
    json_object_del(job, "output");
    json_object_del(job, "min_workers");
    const char *name = fps_json_text_at(job, "name");
    if (!g_str_has_suffix(name, SUFFIX) && strlen(name) + strlen(SUFFIX) <= FPS_MAX_JOB_NAME_BYTES)
        json_object_set_new(job, "name", json_sprintf("%s" SUFFIX, name));
}

static bool open_original(const fps_ctl *ctl, struct original *original, GError **error)
{
    if (!read_argument(ctl->arguments[0], original, error) ||
        (original->files = fps_tmpdir_new(fps_spill_dir(), error)) == NULL ||
        !(original->bundled ? open_bundle(ctl, original, error) : find(ctl, original, error)))
        return false;
    make_portable(original->recorded.job);
    return true;
}

/* Points a key at the extracted files. Input that was not archived is read from its old path, but
 * never for a bundle, whose paths cannot be trusted. */
static bool redirect(const fps_ctl *ctl, const struct original *original, const char *key,
                     json_t *job, GError **error)
{
    if (fps_json_at(job, key) == NULL || is_replaced(ctl, key))
        return true;
    const json_t *input = fps_recorded_job_input(&original->recorded, key);
    g_autofree char *folder = fps_tmpdir_path(original->files, key);
    if (json_is_true(fps_json_at(input, "kept")))
        return fps_settings_override(job, key, fps_json_text(folder), error);
    bool was_piped =
        g_strcmp0(json_string_value(json_array_get(fps_json_at(job, key), 0)), "-") == 0;
    return (input != NULL && !original->bundled && !was_piped) ||
           fps_fail(error, FPS_INVALID,
                    "the run did not keep its %s; name the files with --set %s=PATH", key, key);
}

static fps_job *job_with_resolved_paths(const fps_ctl *ctl, const struct original *original,
                                        GError **error)
{
    g_autoptr(json_t) job = json_deep_copy(original->recorded.job);
    for (size_t m = 0; m < FPS_INPUT_KINDS; m++)
        if (!redirect(ctl, original, fps_input_kind_keys[m], job, error))
            return NULL;
    return fps_job_amend(job, (const char *const *)ctl->options.set, error);
}

static bool check_content(const json_t *input, fps_source *source, GError **error)
{
    const char *key = fps_json_text_at(input, "key");
    struct fps_digest content = {0};
    if (source != NULL && !fps_source_content(source, &content, error))
        return false;
    struct fps_digest_text text = fps_digest_text(&content);
    if (strcmp(text.hex, fps_json_text_at(input, "digest")) == 0)
        return true;
    if (json_is_true(fps_json_at(input, "kept")))
        return fps_fail(error, FPS_INVALID,
                        "the copy of %s is damaged: it is not what the run read", key);
    return fps_fail(error, FPS_INVALID,
                    "the run did not keep its %s, and the files there have changed; to use them "
                    "anyway, name them with --set %s=PATH",
                    key, key);
}

static bool open_runner(fps_ctl *ctl, fps_job_runner *runner, GError **error)
{
    const json_t *first =
        fps_recorded_job_input(runner->original, fps_input_kind_keys[FPS_INPUT_TRAINING]);
    if (!fps_job_runner_open(ctl, runner, error))
        return runner->data.inputs[FPS_INPUT_TRAINING].path != NULL && runner->data.input == NULL &&
               json_is_false(fps_json_at(first, "kept")) &&
               fps_fail_within(error, "the run did not keep its input: ");
    for (size_t m = 0; m < FPS_INPUT_KINDS; m++) {
        const json_t *input = fps_recorded_job_input(runner->original, fps_input_kind_keys[m]);
        if (input != NULL && !is_replaced(ctl, fps_input_kind_keys[m]) &&
            !check_content(input, runner->data.sources[m], error))
            return false;
    }
    return true;
}

static char *describe_platform_differences(json_t *platform)
{
    GString *text = g_string_new(NULL);
    for (void *at = json_object_iter(platform); at != NULL;
         at = json_object_iter_next(platform, at))
        g_string_append_printf(text, "%s%s", text->len > 0 ? ", " : "; the runs differ in ",
                               json_object_iter_key(at));
    return g_string_free(text, FALSE);
}

/* Ends the sentence that says that the digests differ. */
static const char *explain_mismatch(const json_t *comparison)
{
    if (json_object_size(fps_json_at(comparison, "differences.job")) > 0 ||
        json_object_size(fps_json_at(comparison, "differences.input")) > 0)
        return ", which had a different job or input";
    return json_is_true(fps_json_at(comparison, "should_match"))
               ? ""
               : "; such runs are not bit-identical";
}

static void print_comparison(const json_t *comparison)
{
    const char *id = fps_json_text_at(comparison, "first");
    const char *software = fps_json_text_at(comparison, "software");
    const json_t *matched = fps_json_at(comparison, "digest_matched");
    if (json_is_true(matched))
        fps_print_line("The digest matched that of %s: %s", id,
                       fps_json_text_at(comparison, "outcome.model_digest.second"));
    else if (json_is_null(matched))
        fps_print_line("Run %s has no model to compare with", id);
    else
        fps_print_line("The digest did not match that of %s%s", id, explain_mismatch(comparison));
    if (*software != '\0')
        fps_print_line("Comparing metrics, since %s", software);
    if (!json_is_true(matched) || *software != '\0')
        fps_comparison_print(comparison, true);
}

static bool check_comparison(fps_ctl *ctl, const json_t *comparison, GError **error)
{
    ctl->has_printed_result = true;
    if (!ctl->options.json)
        print_comparison(comparison);
    g_autofree char *differences =
        describe_platform_differences(fps_json_at(comparison, "differences.platform"));
    return !json_is_false(fps_json_at(comparison, "digest_matched")) ||
           !json_is_true(fps_json_at(comparison, "should_match")) ||
           fps_fail(error, FPS_FAILED, "the same job and input gave a different model%s",
                    differences);
}

static bool rerun(fps_ctl *ctl, const struct original *original, GError **error)
{
    g_autoptr(fps_job) job =
        fps_job_amend(original->recorded.job, (const char *const *)ctl->options.set, error);
    g_autoptr(fps_job) resolved =
        job != NULL ? job_with_resolved_paths(ctl, original, error) : NULL;
    if (resolved == NULL)
        return false;
    const char *fallback = g_str_has_suffix(job->name, SUFFIX) ? job->name : NULL;
    g_autofree char *output =
        fps_output_path(ctl, job->output != NULL ? job->output : fallback, job->name);
    g_auto(fps_job_runner) runner = {job, resolved, output, .original = &original->recorded};
    return open_runner(ctl, &runner, error) && fps_job_runner_run(ctl, &runner, error) &&
           (ctl->options.detach ||
            check_comparison(ctl, fps_json_at(runner.view.summary, "reproduction"), error));
}

bool fps_command_reproduce(fps_ctl *ctl, GError **error)
{
    struct original original = {0};
    bool ok = fps_job_runner_check_options(ctl, error) && open_original(ctl, &original, error) &&
              rerun(ctl, &original, error);
    original_clear(&original);
    return ok;
}
