/* flexpsctl export, which writes a bundle. */
#include "common/base/log.h"
#include "ctl/archive/bundle.h"
#include "ctl/archive/input_archive.h"
#include "ctl/commands/commands.h"
#include "ctl/connect.h"
#include "ctl/job/output.h"
#include "ctl/job/sites.h"
#include "ctl/job/watch.h"
#include "ctl/ui/output_file.h"
#include "ctl/ui/print.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>
#include <unistd.h>

struct export
{
    struct fps_hasher hasher; /* of the member being written */
    fps_ctl *ctl;
    const fps_job_view *view;
    struct archive *archive;
    char *member;
    GString *checksums;
};

static bool fail(const struct export *export, GError **error)
{
    int number = archive_errno(export->archive);
    return fps_fail(error, FPS_FAILED, "cannot write %s: %s", export->ctl->arguments[1],
                    number > 0 ? g_strerror(number) : archive_error_string(export->archive));
}

static void end_member(struct export *export)
{
    if (export->member == NULL)
        return;
    struct fps_digest digest = fps_hasher_finish(&export->hasher);
    struct fps_digest_text text = fps_digest_text(&digest);
    g_string_append_printf(export->checksums, "%s  %s\n", text.hex, export->member);
    g_clear_pointer(&export->member, g_free);
}

static bool begin_member(struct export *export, const char *name, uint64_t size_bytes,
                         GError **error)
{
    end_member(export);
    export->member = g_strdup(name);
    fps_hasher_start(&export->hasher);
    g_autofree char *path = g_strconcat(FPS_BUNDLE_ROOT, name, NULL);
    g_autoptr(GDateTime) time =
        g_date_time_new_from_iso8601(fps_json_text_at(export->view->summary, "submitted"), NULL);
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, path);
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, (la_int64_t)size_bytes);
    archive_entry_set_mtime(entry, time != NULL ? g_date_time_to_unix(time) : 0, 0);
    bool ok = archive_write_header(export->archive, entry) == ARCHIVE_OK;
    archive_entry_free(entry);
    return ok || fail(export, error);
}

static bool add(void *self, const void *data, size_t size_bytes, GError **error)
{
    struct export *export = self;
    fps_hasher_add(&export->hasher, data, size_bytes);
    return archive_write_data(export->archive, data, size_bytes) == (la_ssize_t)size_bytes ||
           fail(export, error);
}

static bool begin_input_file(void *self, const char *name, uint64_t packed_bytes, GError **error)
{
    g_autofree char *member = g_strconcat(name, FPS_BUNDLE_COMPRESSED_SUFFIX, NULL);
    return begin_member(self, member, packed_bytes, error);
}

static bool add_text(struct export *export, const char *name, const char *text, GError **error)
{
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    return begin_member(export, name, strlen(line), error) &&
           add(export, line, strlen(line), error);
}

static bool add_members(struct export *export, GError **error)
{
    const struct fps_submission *submission = &export->view->record.submission;
    g_autofree char *summary = fps_json_pretty(export->view->summary);
    bool ok = add_text(export, FPS_BUNDLE_FORMAT_FILE, G_STRINGIFY(FPS_BUNDLE_FORMAT), error) &&
              add_text(export, FPS_BUNDLE_JOB, submission->job, error) &&
              add_text(export, FPS_BUNDLE_SUMMARY, summary, error);
    FPS_EACH (input, submission->inputs)
        if (ok && fps_digest_is_set(&input->listing))
            ok = fps_input_archive_read(
                export->ctl, input, &(struct fps_input_archive_sink){begin_input_file, add, export},
                error);
    end_member(export);
    return ok && add_text(export, FPS_BUNDLE_CHECKSUMS, g_strchomp(export->checksums->str), error);
}

static bool write_bundle(void *context, FILE *out, GError **error)
{
    struct export *export = context;
    export->archive = archive_write_new();
    export->checksums = g_string_new(NULL);
    archive_write_set_format_pax_restricted(export->archive);
    bool ok = (archive_write_open_fd(export->archive, fileno(out)) == ARCHIVE_OK ||
               fail(export, error)) &&
              add_members(export, error) &&
              (archive_write_close(export->archive) == ARCHIVE_OK || fail(export, error));
    archive_write_free(export->archive);
    g_string_free(export->checksums, TRUE);
    g_free(export->member);
    /* Synced, because the run may be pruned next. */
    return ok && (out == stdout || fsync(fileno(out)) == 0 ||
                  fps_fail_errno(error, FPS_FAILED, "cannot write %s", export->ctl->arguments[1]));
}

/* True for a missing or empty file, or a bundle. A tar file begins with its first member's name. */
static bool may_replace(const char *path)
{
    char start[sizeof FPS_BUNDLE_ROOT] = "";
    FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "re") : NULL;
    if (file == NULL)
        return !g_file_test(path, G_FILE_TEST_EXISTS);
    size_t got = fread(start, 1, sizeof start - 1, file);
    fclose(file);
    return got == 0 || strcmp(start, FPS_BUNDLE_ROOT) == 0;
}

static bool check_target(const fps_ctl *ctl, const char *path, GError **error)
{
    if (strcmp(path, "-") == 0)
        return !(ctl->options.json || isatty(STDOUT_FILENO)) ||
               fps_fail(error, FPS_INVALID,
                        "a bundle cannot share stdout with --json or a terminal; name a file");
    return may_replace(path) ||
           fps_fail(error, FPS_INVALID,
                    "%s exists and is not a bundle; name another file, or - for stdout", path);
}

static void print_result(const fps_ctl *ctl, const fps_job_view *view, const char *path)
{
    const char *id = view->record.submission.id;
    struct stat status = {0};
    stat(path, &status);
    g_autofree char *size = g_format_size((guint64)status.st_size);
    if (ctl->options.json)
        fps_print_json(json_pack("{ss so sI}", "id", id, "path", fps_json_text(path), "bytes",
                                 (json_int_t)status.st_size));
    else
        fps_print_line("wrote %s (%s) to %s, %s", fps_json_text_at(view->summary, "name"), id, path,
                       size);
}

bool fps_command_export(fps_ctl *ctl, GError **error)
{
    const char *path = ctl->arguments[1];
    g_auto(fps_job_view) view = {0};
    if (!check_target(ctl, path, error) || !fps_ctl_connect_to_history(ctl, error) ||
        !fps_job_view_load(ctl, ctl->arguments[0], &view, error) ||
        !fps_sites_add_replay_log(ctl, &view, error))
        return false;
    if (!fps_job_view_has_ended(&view))
        return fps_job_view_check(&view, error);
    if (json_is_false(fps_json_at(json_array_get(fps_json_at(view.summary, "inputs"), 0), "kept")))
        fps_log("this run did not keep its input, so reproduce will need --set for input.path and "
                "any other files");
    if (!fps_job_view_is(&view, "succeeded"))
        fps_log("run %s did not succeed, so there is no digest to reproduce",
                view.record.submission.id);
    struct export export = {.ctl = ctl, .view = &view};
    bool to_stdout = strcmp(path, "-") == 0;
    if (!(to_stdout ? write_bundle(&export, stdout, error)
                    : fps_output_file_write(path, write_bundle, &export, error)))
        return false;
    if (ctl->federation == NULL)
        fps_output_record_fetch(ctl, &view);
    fps_ctl_disconnect(ctl);
    if (!to_stdout)
        print_result(ctl, &view, path);
    return true;
}
