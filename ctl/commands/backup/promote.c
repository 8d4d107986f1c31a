/* flexpsctl promote: makes a backup the coordinator's state folder, with a term that fences off the
 * old coordinator. */
#include "common/base/clock.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "ctl/commands/backup/inventory.h"
#include "ctl/commands/commands.h"
#include "ctl/options.h"
#include "ctl/ui/print.h"
#include "proto/net/address.h"
#include "proto/rpc/term.h"

#include <inttypes.h>
#include <math.h>

enum {
    MAX_REPORTED = 20,
    FENCE_MS = 3000,
};

static bool check_finished(const fps_copy *copy, GError **error)
{
    g_autofree char *marker = fps_copy_path(copy, FPS_BACKUP_UNFINISHED);
    return !g_file_test(marker, G_FILE_TEST_EXISTS) ||
           fps_fail(error, FPS_FAILED,
                    "%s is a first backup that never ended; run flexpsctl backup on it again",
                    copy->dir);
}

static bool check_complete(const fps_copy *copy, bool force, GError **error)
{
    g_autoptr(GPtrArray) faults = g_ptr_array_new_with_free_func(g_free);
    if (!check_finished(copy, error) || !fps_inventory_check(copy, faults, error))
        return false;
    for (guint i = 0; i < MIN(faults->len, MAX_REPORTED); i++)
        fps_log("%s", (const char *)faults->pdata[i]);
    const json_t *damaged = json_object_get(copy->record, "damaged");
    for (size_t i = 0; i < MIN(json_array_size(damaged), MAX_REPORTED); i++)
        if (json_is_string(json_array_get(damaged, i)))
            fps_log("%s was damaged or lost on the coordinator, so the copy has it as it was "
                    "before, or not at all",
                    json_string_value(json_array_get(damaged, i)));
    return faults->len == 0 || force ||
           fps_fail(
               error, FPS_FAILED,
               "%s was not promoted, because it has %u fault%s; another backup repairs it, and "
               "--force accepts it as it is",
               copy->dir, faults->len, fps_plural(faults->len));
}

/* Promoting twice changes nothing. */
static bool raise_term(fps_copy *copy, bool force, uint64_t *term, GError **error)
{
    if (json_is_true(json_object_get(copy->record, "promoted")))
        return fps_term_read(copy->dir, term, error);
    if (!check_complete(copy, force, error))
        return false;
    json_object_set_new(copy->record, "promoted", json_true());
    return fps_term_raise(copy->dir, term, error) && fps_copy_save_record(copy, error);
}

static bool fence(const char *url, const struct fps_credentials *credentials,
                  const struct fps_token *admin, uint64_t term, GError **error)
{
    g_autoptr(fps_client) client = fps_client_new(url, credentials);
    struct fps_signed_term ours = fps_term_sign(term, admin), theirs = {0};
    if (!fps_client_call(client, FPS_SERVER_TERM, &ours, &theirs, FENCE_MS, error))
        return false;
    struct fps_signed_term expected = fps_term_sign(theirs.number, admin);
    if (!fps_auth_matches(&theirs.proof, &expected.proof))
        return fps_fail(
            error, FPS_DENIED,
            "the server at %s is of another cluster, or has replaced admin.token since this backup",
            url);
    return theirs.number < term ||
           fps_fail(error, FPS_CONFLICT,
                    "the coordinator at %s has term %" PRIu64
                    ", so another copy has been promoted; do not start this one",
                    url, theirs.number);
}

/* Returns the addresses at which a coordinator was stopped. Only a rival is a failure. */
static json_t *fence_all(const fps_ctl *ctl, const fps_copy *copy,
                         struct fps_credentials credentials, uint64_t term, GError **error)
{
    g_autoptr(json_t) fenced = json_array();
    if (ctl->options.server == NULL)
        return g_steal_pointer(&fenced);
    g_autofree char *token_file = fps_copy_path(copy, "admin.token");
    struct fps_token admin;
    if (!fps_token_load(token_file, &admin, error))
        return NULL;
    bool has_token = credentials.has_token;
    credentials.token = has_token ? credentials.token : admin;
    g_auto(GStrv) urls = fps_addresses_split(ctl->options.server);
    for (char **url = urls; *url != NULL; url++) {
        g_autoptr(GError) cause = NULL;
        credentials.has_token = has_token || fps_address_path(*url) == NULL;
        if (fence(*url, &credentials, &admin, term, &cause)) {
            json_array_append_new(fenced, fps_json_text(*url));
        } else if (fps_error_status(cause) == FPS_CONFLICT) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return NULL;
        } else {
            fps_log("%s; it has not been told of the promotion", cause->message);
        }
    }
    return g_steal_pointer(&fenced);
}

static char *start_command(const fps_copy *copy)
{
    g_autofree char *folder = g_canonicalize_filename(copy->dir, NULL);
    bool is_plain = folder[strcspn(folder, " \t\n\"'`$&|;<>()*?[]{}\\#!~")] == '\0';
    g_autofree char *word = is_plain ? g_strdup(folder) : g_shell_quote(folder);
    return g_strconcat("flexps-server --state-dir ", word, NULL);
}

static void print_text(const json_t *result)
{
    const json_t *fenced = fps_json_at(result, "fenced"), *age = fps_json_at(result, "age_seconds");
    g_autofree char *duration = fps_text_duration(json_number_value(age));
    fps_print_line("Promoted %s to term %.0f. The copy is %s%s.",
                   fps_json_text_at(result, "folder"), fps_json_number_at(result, "term"),
                   json_is_number(age) ? duration : "of unknown age",
                   json_is_number(age) ? " old" : "");
    for (size_t i = 0; i < json_array_size(fenced); i++)
        fps_print_line("Stopped the old coordinator at %s.",
                       json_string_value(json_array_get(fenced, i)));
    fps_print_line("Start the server, with this host's usual --config or --listen:");
    fps_print_line("  %s", fps_json_text_at(result, "command"));
}

static json_t *describe(const fps_copy *copy, uint64_t term, json_t *fenced)
{
    double time = fps_json_number_at(copy->record, "time");
    g_autofree char *command = start_command(copy);
    json_t *age =
        time > 0 ? fps_json_seconds(fmax(fps_seconds(g_get_real_time()) - time, 0)) : json_null();
    return json_pack("{so so so sO so}", "folder", fps_json_text(copy->dir), "term",
                     fps_json_count(term), "age_seconds", age, "fenced", fenced, "command",
                     fps_json_text(command));
}

static bool read_options(const fps_ctl *ctl, struct fps_credentials *credentials, GError **error)
{
    struct fps_ctl_target target = fps_ctl_target(ctl);
    if (ctl->options.state_dir != NULL)
        return fps_fail(error, FPS_INVALID,
                        "--state-dir: promote takes the folder as its argument");
    return ctl->options.server == NULL ||
           (fps_addresses_check(ctl->options.server, error) &&
            fps_credentials_load(target.token_file, target.tls_dir, credentials, error));
}

bool fps_command_promote(fps_ctl *ctl, GError **error)
{
    struct fps_credentials credentials = {0};
    uint64_t term = 0;
    g_autoptr(fps_copy) copy = read_options(ctl, &credentials, error)
                                   ? fps_copy_open_for_promotion(ctl->arguments[0], error)
                                   : NULL;
    g_autoptr(json_t) fenced = copy != NULL && raise_term(copy, ctl->options.force, &term, error)
                                   ? fence_all(ctl, copy, credentials, term, error)
                                   : NULL;
    if (fenced == NULL)
        return false;
    g_autoptr(json_t) result = describe(copy, term, fenced);
    if (ctl->options.json)
        fps_print_json(json_incref(result));
    else
        print_text(result);
    return true;
}
