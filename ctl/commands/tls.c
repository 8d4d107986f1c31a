/* flexpsctl tls init, tls issue and tls revoke. */
#include "proto/tls/tls.h"
#include "common/base/clock.h"
#include "ctl/commands/commands.h"
#include "ctl/options.h"
#include "ctl/ui/print.h"

enum {
    DAY_SECONDS = 86400,
    AUTHORITY_DAYS = 7300,
    CERTIFICATE_DAYS = 730,
    MAX_DAYS = 36500,
};

/* A certificate is valid from a day ago, for hosts whose clocks are behind. */
static bool set_dates(const fps_ctl *ctl, uint64_t days, struct fps_tls_request *request,
                      GError **error)
{
    if (!fps_option_count("days", ctl->options.days, 1, MAX_DAYS, &days, error))
        return false;
    int64_t now_unix = fps_now_unix();
    request->from_unix = now_unix - DAY_SECONDS;
    request->until_unix = now_unix + (int64_t)days * DAY_SECONDS;
    return true;
}

static void print_result(const fps_ctl *ctl, const struct fps_tls_request *request)
{
    g_autoptr(GDateTime) end = g_date_time_new_from_unix_utc(request->until_unix);
    g_autofree char *expires = g_date_time_format_iso8601(end);
    if (ctl->options.json)
        fps_print_json(json_pack("{so ss* ss* ss}", "folder", fps_json_text(request->folder),
                                 "name", request->name, "role", request->role, "expires", expires));
    else if (request->role == NULL)
        fps_print_line("wrote an authority to %s, valid until %.10s", request->folder, expires);
    else
        fps_print_line("wrote the %s certificate of %s to %s, valid until %.10s", request->role,
                       request->name, request->folder, expires);
}

static bool init(const fps_ctl *ctl, struct fps_tls_request *request, GError **error)
{
    if (request->name != NULL || request->role != NULL || request->folder != NULL)
        return fps_fail(error, FPS_INVALID, "usage: flexpsctl tls init DIR [--days N]");
    request->folder = ctl->arguments[1];
    return set_dates(ctl, AUTHORITY_DAYS, request, error) &&
           fps_tls_create_authority(request, error);
}

static bool issue(const fps_ctl *ctl, struct fps_tls_request *request, GError **error)
{
    if (request->name == NULL || request->role == NULL || request->folder == NULL)
        return fps_fail(error, FPS_INVALID,
                        "usage: flexpsctl tls issue DIR NAME --role server|worker|user|admin "
                        "--output DIR [--days N]");
    return set_dates(ctl, CERTIFICATE_DAYS, request, error) &&
           fps_tls_issue(ctl->arguments[1], request, error);
}

static bool revoke_certificate(const fps_ctl *ctl, GError **error)
{
    const char *authority = ctl->arguments[1], *path = ctl->arguments[2];
    if (path == NULL || ctl->options.role != NULL || ctl->options.output != NULL ||
        ctl->options.days != NULL)
        return fps_fail(error, FPS_INVALID, "usage: flexpsctl tls revoke DIR CERT");
    g_autofree char *name = fps_tls_revoke(authority, path, error);
    if (name == NULL)
        return false;
    g_autofree char *list = g_build_filename(authority, FPS_TLS_REVOKED, NULL);
    if (ctl->options.json)
        fps_print_json(json_pack("{ss so}", "name", name, "file", fps_json_text(list)));
    else
        fps_print_line("revoked the certificate of %s; copy %s into every TLS folder", name, list);
    return true;
}

bool fps_command_tls(fps_ctl *ctl, GError **error)
{
    const char *verb = ctl->arguments[0];
    if (g_str_equal(verb, "revoke"))
        return revoke_certificate(ctl, error);
    struct fps_tls_request request = {
        .folder = ctl->options.output, .name = ctl->arguments[2], .role = ctl->options.role};
    bool done =
        g_str_equal(verb, "init") ? init(ctl, &request, error)
        : g_str_equal(verb, "issue")
            ? issue(ctl, &request, error)
            : fps_fail(error, FPS_INVALID, "tls: expected init, issue or revoke, not \"%s\"", verb);
    if (done)
        print_result(ctl, &request);
    return done;
}
