/* flexpsctl doctor, which diagnoses the installation on this host and the cluster. */
#include <config.h>

#include "common/base/text.h"
#include "common/os/daemon.h"
#include "common/os/memory/spill_buffer.h"
#include "ctl/commands/commands.h"
#include "ctl/commands/doctor/checks.h"
#include "ctl/commands/doctor/daemons.h"
#include "ctl/connect.h"
#include "ctl/launch/local.h"
#include "ctl/options.h"
#include "ctl/ui/print.h"
#include "proto/net/address.h"

/* The first live server or worker whose `key` is not `expected`. If that is NULL, any will do. */
static const json_t *find_mismatch(const json_t *members, const char *key, const char *expected)
{
    for (size_t i = 0; i < json_array_size(members); i++) {
        const json_t *member = json_array_get(members, i);
        if (strcmp(fps_json_text_at(member, "state"), "dead") != 0 &&
            (expected == NULL || strcmp(fps_json_text_at(member, key), expected) != 0))
            return member;
    }
    return NULL;
}

static void check_versions(struct fps_doctor_subject cluster, const json_t *status,
                           const json_t *workers)
{
    const json_t *server =
        find_mismatch(fps_json_at(status, "servers"), "version", PACKAGE_VERSION);
    const json_t *mismatch =
        server != NULL ? server : find_mismatch(workers, "version", PACKAGE_VERSION);
    if (mismatch == NULL)
        fps_doctor_add_finding(cluster, "versions", FPS_CHECK_OK, NULL,
                               "flexps " PACKAGE_VERSION " everywhere");
    else
        fps_doctor_add_finding(cluster, "versions", FPS_CHECK_WARNING,
                               "install one version on every host",
                               "this is flexps " PACKAGE_VERSION ", but %s has %s",
                               fps_json_text_at(mismatch, server != NULL ? "url" : "name"),
                               fps_json_text_at(mismatch, "version"));
}

static void check_workers(struct fps_doctor_subject cluster, const json_t *status,
                          const json_t *workers)
{
    const json_t *first = find_mismatch(workers, "cpu", NULL);
    const json_t *other = find_mismatch(workers, "cpu", fps_json_text_at(first, "cpu"));
    double count = fps_json_number_at(status, "workers");
    if (first == NULL)
        fps_doctor_add_finding(cluster, "workers", FPS_CHECK_PROBLEM,
                               "start flexps-worker, or run doctor on its host",
                               "there is none, so jobs would wait");
    else if (other != NULL)
        fps_doctor_add_finding(cluster, "workers", FPS_CHECK_WARNING,
                               "drain one kind for runs that must repeat bit for bit",
                               "%s has %s, but %s has %s", fps_json_text_at(first, "name"),
                               fps_json_text_at(first, "cpu"), fps_json_text_at(other, "name"),
                               fps_json_text_at(other, "cpu"));
    else
        fps_doctor_add_finding(cluster, "workers", FPS_CHECK_OK, NULL, "%.0f, on %s", count,
                               fps_json_text_at(first, "cpu"));
}

static void check_shard_servers(struct fps_doctor_subject cluster, const json_t *servers)
{
    for (size_t i = 0; i < json_array_size(servers); i++) {
        const json_t *server = json_array_get(servers, i);
        if (strcmp(fps_json_text_at(server, "state"), "unreachable") == 0)
            fps_doctor_add_finding(cluster, "address", FPS_CHECK_PROBLEM,
                                   "fix that server's advertise setting, or the firewall",
                                   "the coordinator cannot reach %s: %s",
                                   fps_json_text_at(server, "url"),
                                   fps_json_text_at(server, "problem"));
    }
}

static void check_cluster(fps_ctl *ctl, struct fps_doctor_subject cluster)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(json_t) status = fps_ctl_call_json(ctl, FPS_SERVER_STATUS, &error);
    g_autoptr(json_t) workers =
        status != NULL ? fps_ctl_call_json(ctl, FPS_WORKER_LIST, &error) : NULL;
    if (workers == NULL) {
        fps_doctor_add_finding(cluster, "status", FPS_CHECK_PROBLEM,
                               "use the token and the certificate of a user or an admin", "%s",
                               error->message);
        return;
    }
    check_versions(cluster, status, workers);
    check_workers(cluster, status, workers);
    fps_doctor_check_expiry(cluster, "the coordinator's", fps_json_at(status, "certificate"));
    check_shard_servers(cluster, fps_json_at(status, "servers"));
    fps_doctor_check_disk(cluster, "the coordinator", fps_json_number_at(status, "disk.free_bytes"),
                          fps_json_number_at(status, "disk.size_bytes"),
                          "free some space with flexpsctl prune");
}

/* A host whose worker connects to another host needs no server of its own. */
static bool uses_remote_server(const json_t *worker)
{
    const char *url = json_string_value(json_array_get(fps_json_at(worker, "server"), 0));
    return url != NULL && fps_address_path(url) == NULL &&
           !g_file_test(fps_address_path(FPS_DEFAULT_SERVER), G_FILE_TEST_EXISTS);
}

static void check_all(fps_ctl *ctl, json_t *findings)
{
    json_decref(fps_doctor_check_daemon(ctl, (struct fps_doctor_subject){findings, "server"}));
    g_autoptr(json_t) worker =
        fps_doctor_check_daemon(ctl, (struct fps_doctor_subject){findings, "worker"});
    struct fps_doctor_subject client = {findings, "client"};
    struct fps_ctl_target target = fps_ctl_target(ctl);
    if (target.url == NULL && !uses_remote_server(worker))
        target.url = FPS_DEFAULT_SERVER;
    if (target.url != NULL &&
        (ctl->caller.client = fps_doctor_check_connection(client, target)) != NULL)
        check_cluster(ctl, (struct fps_doctor_subject){findings, "cluster"});
    g_autofree char *state_dir = fps_local_state_dir(ctl);
    fps_doctor_check_folder(client, state_dir, "free some space with flexpsctl prune --local");
    fps_doctor_check_folder(client, fps_spill_dir(),
                            "set TMPDIR to a folder with room for large input");
}

static void print_findings(const json_t *findings)
{
    fps_grid *grid = fps_grid_new("CHECK STATE FINDING");
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        for (const char *const *key = (const char *const[]){"check", "state", "found", NULL};
             *key != NULL; key++)
            fps_grid_add(grid, "%s", fps_json_text_at(finding, *key));
        if (*fps_json_text_at(finding, "fix") != '\0') {
            fps_grid_add(grid, "%s", "");
            fps_grid_add(grid, "fix");
            fps_grid_add(grid, "%s", fps_json_text_at(finding, "fix"));
        }
    }
    fps_grid_print(grid);
}

bool fps_command_doctor(fps_ctl *ctl, GError **error)
{
    if (!fps_option_folder("config-dir", ctl->options.config_dir, error) ||
        !fps_option_folder("credstore", ctl->options.credstore, error))
        return false;
    g_autoptr(json_t) findings = json_array();
    fps_tls_mute_warnings();
    check_all(ctl, findings);
    ctl->has_printed_result = true;
    if (ctl->options.json)
        fps_print_json(json_incref(findings));
    else
        print_findings(findings);
    unsigned problems = 0;
    for (size_t i = 0; i < json_array_size(findings); i++)
        problems += strcmp(fps_json_text_at(json_array_get(findings, i), "state"),
                           fps_severity_names[FPS_CHECK_PROBLEM]) == 0;
    return problems == 0 ||
           fps_fail(error, FPS_FAILED, "found %u problem%s", problems, fps_plural(problems));
}
