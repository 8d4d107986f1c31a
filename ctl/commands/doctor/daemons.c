#include "ctl/commands/doctor/daemons.h"

#include "common/os/daemon.h"
#include "ctl/commands/doctor/checks.h"
#include "ctl/options.h"
#include "proto/net/address.h"

#include <errno.h>
#include <install_dirs.h>
#include <unistd.h>

#define CREDSTORE "/etc/credstore"

static const char *const credentials[] = {FPS_TOKEN_CREDENTIAL, FPS_TLS_AUTHORITY,
                                          FPS_TLS_CERTIFICATE, FPS_TLS_KEY, FPS_TLS_REVOKED};

/* Links the unit's credentials into `folder` under the names that systemd gives them. */
static bool gather_credentials(const fps_ctl *ctl, struct fps_doctor_subject subject,
                               const fps_tmpdir *folder)
{
    g_autofree char *store = g_canonicalize_filename(
        ctl->options.credstore != NULL ? ctl->options.credstore : CREDSTORE, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(credentials); i++) {
        g_autofree char *stored =
            g_strdup_printf("%s/flexps-%s.%s", store, subject.name, credentials[i]);
        g_autofree char *given = fps_tmpdir_path(folder, credentials[i]);
        if ((access(stored, R_OK) != 0 || symlink(stored, given) != 0) && errno != ENOENT) {
            fps_doctor_add_finding(subject, "config", FPS_CHECK_WARNING, "run doctor as root",
                                   "not checked: %s: %s", store, g_strerror(errno));
            return false;
        }
    }
    return true;
}

static json_t *check_config(struct fps_doctor_subject subject, const char *config,
                            const fps_tmpdir *folder)
{
    g_autofree char *name = g_strconcat("flexps-", subject.name, NULL);
    g_autofree char *program = fps_program_path(name);
    g_autofree char *secrets = fps_tmpdir_path(folder, NULL);
    g_auto(GStrv) environment =
        g_environ_setenv(fps_child_environment(), "CREDENTIALS_DIRECTORY", secrets, TRUE);
    const char *argv[] = {program, "--config", config, "--check-config", NULL};
    g_autofree char *out = NULL;
    g_autofree char *err = NULL;
    g_autoptr(GError) error = NULL;
    json_t *settings =
        g_spawn_sync(NULL, (char **)argv, environment, 0, NULL, NULL, &out, &err, NULL, &error)
            ? json_loads(out, 0, NULL)
            : NULL;
    g_autofree char *fix = g_strdup_printf(
        "fix %s or the unit's credentials, as %s(8) says, and restart it", config, name);
    g_autoptr(GString) reason = g_string_new(error != NULL ? error->message : g_strstrip(err));
    g_string_replace(reason, secrets, "its credentials", 0);
    if (settings == NULL)
        fps_doctor_add_finding(subject, "config", FPS_CHECK_PROBLEM, fix, "%s", reason->str);
    else
        fps_doctor_add_finding(subject, "config", FPS_CHECK_OK, NULL, "%s is valid", config);
    return settings;
}

static const char *setting(const json_t *settings, const char *key)
{
    const json_t *value = json_object_get(settings, key);
    return json_string_value(json_is_array(value) ? json_array_get(value, 0) : value);
}

/* Under --server, no other address is dialled. */
static bool may_dial(const fps_ctl *ctl, const char *url)
{
    return url != NULL && (ctl->options.server == NULL || strcmp(url, ctl->options.server) == 0);
}

/* Connects to the server with its own admin token. The default socket is left to the client's
 * check, since a host that only has workers has this config too. */
static void dial_self(const fps_ctl *ctl, struct fps_doctor_subject subject, const json_t *settings,
                      const char *url)
{
    if (!may_dial(ctl, url) || strcmp(url, FPS_DEFAULT_SERVER) == 0 ||
        (fps_address_path(url) == NULL && fps_address_port(url) == 0))
        return;
    const char *state_dir = setting(settings, "state_dir"),
               *token_file = setting(settings, "token_file");
    g_autofree char *token =
        token_file != NULL
            ? g_strdup(token_file)
            : g_build_filename(state_dir != NULL ? state_dir : "", "admin.token", NULL);
    g_autofree char *inside = fps_address_from_inside(url);
    struct fps_credentials own = {0};
    if (fps_address_path(url) == NULL &&
        !fps_credentials_load(
            token, fps_address_is_tls(url) ? g_intern_string(setting(settings, "tls_dir")) : NULL,
            &own, NULL)) {
        fps_doctor_add_finding(subject, "address", FPS_CHECK_WARNING,
                               "start flexps-server, and run doctor as root",
                               "%s was not tried, since %s cannot be read", url, token);
        return;
    }
    fps_client *client = fps_doctor_connect(subject, inside, &own);
    g_clear_pointer(&client, fps_client_free);
}

static void check_settings(const fps_ctl *ctl, struct fps_doctor_subject subject,
                           const json_t *settings)
{
    bool is_server = strcmp(subject.name, "server") == 0;
    struct fps_ctl_target target = {setting(settings, is_server ? "join" : "server"),
                                    setting(settings, "token_file"), setting(settings, "tls_dir")};
    if (may_dial(ctl, target.url)) {
        fps_client *client = fps_doctor_check_connection(subject, target);
        g_clear_pointer(&client, fps_client_free);
    } else if (target.url != NULL) {
        fps_doctor_check_credentials(subject, target, &(struct fps_credentials){0});
    } else if (target.tls_dir != NULL) {
        fps_doctor_check_certificate(subject, target.tls_dir, FPS_TLS_LISTENS);
    }
    for (size_t i = 0; i < json_array_size(fps_json_at(settings, "listen")); i++)
        dial_self(ctl, subject, settings,
                  json_string_value(json_array_get(fps_json_at(settings, "listen"), i)));
    dial_self(ctl, subject, settings, setting(settings, "advertise"));
    if (json_is_true(json_object_get(settings, "insecure_plaintext")))
        fps_doctor_add_finding(subject, "address", FPS_CHECK_WARNING,
                               "listen on tls+tcp, unless the network is trusted",
                               "insecure_plaintext is on");
    if (!is_server)
        fps_doctor_check_folder(subject, "/var/cache/flexps",
                                "free some space, or lower cache_bytes");
    else if (target.url == NULL)
        fps_doctor_check_folder(subject, setting(settings, "state_dir"),
                                "free some space with flexpsctl prune");
}

json_t *fps_doctor_check_daemon(const fps_ctl *ctl, struct fps_doctor_subject subject)
{
    g_autofree char *config = g_strdup_printf(
        "%s/%s.json",
        ctl->options.config_dir != NULL ? ctl->options.config_dir : SYSCONFDIR "/flexps",
        subject.name);
    if (!g_file_test(config, G_FILE_TEST_EXISTS))
        return NULL;
    g_autoptr(GError) error = NULL;
    g_autoptr(fps_tmpdir) folder = fps_tmpdir_new(g_get_tmp_dir(), &error);
    if (folder == NULL)
        fps_doctor_add_finding(subject, "config", FPS_CHECK_PROBLEM,
                               "set TMPDIR to a folder that can be written", "not checked: %s",
                               error->message);
    json_t *settings = folder != NULL && gather_credentials(ctl, subject, folder)
                           ? check_config(subject, config, folder)
                           : NULL;
    if (settings != NULL)
        check_settings(ctl, subject, settings);
    return settings;
}
