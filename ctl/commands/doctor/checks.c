#include "ctl/commands/doctor/checks.h"

#include "common/base/clock.h"
#include "common/os/machine.h"
#include "ctl/options.h"
#include "proto/net/address.h"

#include <sys/stat.h>

#define FULL_BYTES 100e6
#define LOW_BYTES 1e9
#define LOW_SHARE 0.05

static void check_permissions(struct fps_doctor_subject subject, const char *check,
                              const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && (status.st_mode & S_IRWXO) != 0)
        fps_doctor_add_finding(subject, check, FPS_CHECK_WARNING,
                               "chmod 600 it, and replace it if others have been on this host",
                               "%s is open to every user", path);
}

static bool check_token(struct fps_doctor_subject subject, const char *path)
{
    g_autoptr(GError) error = NULL;
    struct fps_token token;
    if (!fps_token_load(path, &token, &error))
        return fps_doctor_add_finding(subject, "token", FPS_CHECK_PROBLEM,
                                      "copy the role's token from the coordinator's state folder",
                                      "%s", error->message);
    check_permissions(subject, "token", path);
    return true;
}

bool fps_doctor_check_certificate(struct fps_doctor_subject subject, const char *folder,
                                  enum fps_tls_side side)
{
    const char *fix = "issue a new one with flexpsctl tls issue";
    g_autoptr(GError) error = NULL;
    g_autoptr(fps_tls) tls = fps_tls_load(folder, side, &error);
    if (tls == NULL)
        return fps_doctor_add_finding(subject, "certificate", FPS_CHECK_PROBLEM, fix, "%s",
                                      error->message);
    if (fps_tls_is_revoked(tls))
        return fps_doctor_add_finding(subject, "certificate", FPS_CHECK_PROBLEM, fix,
                                      "the certificate in %s is revoked", folder);
    g_autofree char *key = g_build_filename(folder, FPS_TLS_KEY, NULL);
    check_permissions(subject, "certificate", key);
    g_autoptr(json_t) expiry = fps_tls_expiry_json(fps_tls_expiry(tls), fps_now_unix());
    fps_doctor_check_expiry(subject, "it", expiry);
    return true;
}

void fps_doctor_check_expiry(struct fps_doctor_subject subject, const char *what,
                             const json_t *expiry)
{
    const char *advice = json_string_value(json_object_get(expiry, "advice"));
    if (json_is_object(expiry))
        fps_doctor_add_finding(subject, "certificate",
                               advice != NULL ? FPS_CHECK_WARNING : FPS_CHECK_OK, advice, "%s %s",
                               what, fps_json_text_at(expiry, "text"));
}

void fps_doctor_check_disk(struct fps_doctor_subject subject, const char *what, double free_bytes,
                           double size_bytes, const char *fix)
{
    g_autofree char *free = g_format_size((guint64)free_bytes);
    g_autofree char *size = g_format_size((guint64)size_bytes);
    enum fps_severity severity = free_bytes < FULL_BYTES ? FPS_CHECK_PROBLEM
                                 : free_bytes < MAX(LOW_BYTES, LOW_SHARE * size_bytes)
                                     ? FPS_CHECK_WARNING
                                     : FPS_CHECK_OK;
    if (size_bytes > 0)
        fps_doctor_add_finding(subject, "disk", severity, severity != FPS_CHECK_OK ? fix : NULL,
                               "%s has %s%s of %s free", what,
                               severity != FPS_CHECK_OK ? "only " : "", free, size);
}

void fps_doctor_check_folder(struct fps_doctor_subject subject, const char *path, const char *fix)
{
    struct fps_disk disk = fps_machine_disk(path);
    fps_doctor_check_disk(subject, path, (double)disk.free_bytes, (double)disk.size_bytes, fix);
}

bool fps_doctor_check_credentials(struct fps_doctor_subject subject, struct fps_ctl_target target,
                                  struct fps_credentials *credentials)
{
    g_autoptr(GError) error = NULL;
    bool valid = target.token_file == NULL || check_token(subject, target.token_file);
    valid &= target.tls_dir == NULL ||
             fps_doctor_check_certificate(subject, target.tls_dir, FPS_TLS_DIALS);
    if (!fps_address_check(target.url, &error))
        return fps_doctor_add_finding(subject, "address", FPS_CHECK_PROBLEM,
                                      "give ipc://PATH, tcp://HOST:PORT or tls+tcp://HOST:PORT",
                                      "%s", error->message);
    if (!fps_address_is_private(target.url))
        fps_doctor_add_finding(subject, "address", FPS_CHECK_WARNING,
                               "use tls+tcp; flexpsctl tls makes the certificates",
                               "%s is not encrypted", target.url);
    return valid &&
           ((fps_credentials_load(target.token_file, g_intern_string(target.tls_dir), credentials,
                                  &error) &&
             fps_credentials_check(credentials, target.url, &error)) ||
            fps_doctor_add_finding(subject, "credentials", FPS_CHECK_PROBLEM,
                                   "tcp takes a token, and tls+tcp a token and a certificate", "%s",
                                   error->message));
}

fps_client *fps_doctor_check_connection(struct fps_doctor_subject subject,
                                        struct fps_ctl_target target)
{
    struct fps_credentials credentials = {0};
    return fps_doctor_check_credentials(subject, target, &credentials)
               ? fps_doctor_connect(subject, target.url, &credentials)
               : NULL;
}

fps_client *fps_doctor_connect(struct fps_doctor_subject subject, const char *url,
                               const struct fps_credentials *credentials)
{
    g_autoptr(fps_client) client = fps_client_new(url, credentials);
    g_autoptr(GError) error = NULL;
    struct fps_json_reply status = {0};
    /* A worker's token may not call this method, and a shard server lacks it, but either error
     * comes only after authentication has succeeded. */
    fps_client_call(client, FPS_SERVER_STATUS, NULL, &status, FPS_QUICK_MS, &error);
    g_free(status.json);
    if (error == NULL ||
        (fps_error_status(error) != FPS_UNREACHABLE && fps_client_await(client, 0))) {
        fps_doctor_add_finding(subject, "address", FPS_CHECK_OK, NULL, "%s answers%s", url,
                               fps_address_path(url) == NULL ? ", and accepts the token" : "");
        return g_steal_pointer(&client);
    }
    if (fps_error_status(error) == FPS_DENIED)
        fps_doctor_add_finding(subject, "credentials", FPS_CHECK_PROBLEM,
                               fps_address_path(url) != NULL
                                   ? "join the socket's group, and log in again"
                                   : "use a token and a certificate of this cluster",
                               "%s", error->message);
    else
        fps_doctor_add_finding(
            subject, "address", FPS_CHECK_PROBLEM,
            "start flexps-server there, or fix the address, its scheme or the firewall", "%s",
            error->message);
    return NULL;
}
