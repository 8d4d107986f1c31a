/* The tokens and certificates of one run. They reach the nodes sealed, through srun's stdin, so
 * they are in no argument, environment or shared folder. */
#include "common/base/clock.h"
#include "ctl/launch/slurm.h"

#include "proto/tls/tls.h"

enum {
    DAY_SECONDS = 86400,
    VALID_DAYS = 366,
};

static const char *const server_files[] = {"server/" FPS_TLS_AUTHORITY,
                                           "server/" FPS_TLS_CERTIFICATE,
                                           "server/" FPS_TLS_KEY,
                                           "admin.token",
                                           "worker.token",
                                           NULL};
static const char *const worker_files[] = {"worker/" FPS_TLS_AUTHORITY,
                                           "worker/" FPS_TLS_CERTIFICATE, "worker/" FPS_TLS_KEY,
                                           "worker.token", NULL};

static bool make_certificates(const fps_tmpdir *folder, GError **error)
{
    int64_t now_unix = fps_now_unix();
    g_autofree char *authority = fps_tmpdir_path(folder, "authority");
    struct fps_tls_request request = {authority, .from_unix = now_unix - DAY_SECONDS,
                                      .until_unix = now_unix + (int64_t)VALID_DAYS * DAY_SECONDS};
    bool ok = fps_tls_create_authority(&request, error);
    for (const char *const *role = (const char *const[]){"server", "worker", "user", NULL};
         ok && *role != NULL; role++) {
        g_autofree char *role_dir = fps_tmpdir_path(folder, *role);
        ok = fps_tls_issue(authority,
                           &(struct fps_tls_request){role_dir, *role, *role, request.from_unix,
                                                     request.until_unix},
                           error);
    }
    return ok;
}

/* flexpsctl administers the server, which is its own. An ordinary user could not submit a job whose
 * kept input stays in the local store. */
bool fps_slurm_make_secrets(const fps_tmpdir *folder, struct fps_credentials *credentials,
                            GError **error)
{
    g_autofree char *worker_token = fps_tmpdir_path(folder, "worker.token");
    g_autofree char *admin_token = fps_tmpdir_path(folder, "admin.token");
    g_autofree char *certificate = fps_tmpdir_path(folder, "user");
    struct fps_token token;
    return make_certificates(folder, error) && fps_token_ensure(worker_token, &token, error) &&
           fps_token_ensure(admin_token, &token, error) &&
           fps_credentials_load(admin_token, g_intern_string(certificate), credentials, error);
}

char *fps_slurm_task_input(const fps_tmpdir *folder, const char *role, json_t *config,
                           GError **error)
{
    bool is_server = strcmp(role, "server") == 0;
    json_object_update_new(config, json_pack("{ss ss si}", "tls_dir", role,
                                             is_server ? "state_dir" : "token_file",
                                             is_server ? "." : "worker.token", "stop_seconds", 0));
    g_autofree char *settings = fps_json_line(config);
    g_autoptr(json_t) files = json_pack("{ss}", FPS_SLURM_CONFIG, settings);
    for (const char *const *name = is_server ? server_files : worker_files; *name != NULL; name++) {
        g_autofree char *path = fps_tmpdir_path(folder, *name);
        g_autofree char *text = NULL;
        if (!g_file_get_contents(path, &text, NULL, error))
            return NULL;
        json_object_set_new(files, *name, json_string(text));
    }
    return fps_json_line(g_steal_pointer(&files));
}
