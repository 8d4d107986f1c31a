#include "ctl/connect.h"

#include "common/os/daemon.h"
#include "ctl/federation/client.h"
#include "ctl/launch/local.h"
#include "ctl/options.h"
#include "ctl/ui/print.h"
#include "proto/net/address.h"

enum {
    /* Once the server has answered, it gets this long to come back from a restart. */
    RETRY_TIMEOUT_MS = 20000,

    PIN_RETRY_MS = 50,
};

json_t *fps_ctl_call_json(fps_ctl *ctl, enum fps_method method, GError **error)
{
    return fps_ctl_request_json(ctl, method, NULL, error);
}

json_t *fps_ctl_request_json(fps_ctl *ctl, enum fps_method method, const void *request,
                             GError **error)
{
    struct fps_json_reply reply = {0};
    if (!fps_call(&ctl->caller, method, request, &reply, FPS_QUICK_MS, error))
        return NULL;
    json_t *document = json_loads(reply.json, 0, NULL);
    g_free(reply.json);
    if (document == NULL)
        fps_set_error(error, FPS_FAILED, "the server's answer is not JSON");
    return document;
}

bool fps_ctl_read_pages(fps_ctl *ctl, enum fps_method method, struct fps_page_query *query,
                        GString *lines, GError **error)
{
    for (;;) {
        struct fps_page page = {0};
        if (!fps_call(&ctl->caller, method, query, &page, FPS_BULK_MS, error))
            return false;
        g_autofree char *text = page.text;
        query->after = page.last;
        if (*text == '\0')
            return true;
        g_string_append(lines, text);
    }
}

static bool get_server_status(fps_ctl *ctl, GError **error)
{
    struct fps_json_reply status = {0};
    if (!fps_client_get_status(ctl->caller.client, &status, error))
        return false;
    g_autoptr(json_t) document = json_loads(status.json, 0, NULL);
    ctl->server_memory_bytes = (uint64_t)fps_json_number_at(document, "memory_bytes");
    g_free(status.json);
    return true;
}

static bool add_advice(GError **error, const char *url)
{
    const char *advice =
        url == NULL ? "start flexps-server, name another with --server, or run with --local"
        : fps_address_is_plaintext(url) ? "is flexps-server running there, and without TLS?"
                                        : "is flexps-server running there?";
    if (fps_error_status(*error) == FPS_UNREACHABLE) {
        g_autoptr(GError) cause = g_steal_pointer(error);
        fps_set_error(error, FPS_UNREACHABLE, "%s; %s", cause->message, advice);
    }
    return false;
}

fps_client *fps_ctl_dial(const fps_ctl *ctl, GError **error)
{
    struct fps_ctl_target target = fps_ctl_target(ctl);
    struct fps_credentials credentials = {0};
    if ((target.url != NULL && !fps_addresses_check(target.url, error)) ||
        !fps_credentials_load(target.token_file, target.tls_dir, &credentials, error))
        return NULL;
    return fps_client_new(target.url != NULL ? target.url : FPS_DEFAULT_SERVER, &credentials);
}

bool fps_ctl_connect(fps_ctl *ctl, GError **error)
{
    if (fps_ctl_is_member(ctl))
        return fps_federation_client_open(ctl, error);
    struct fps_ctl_target target = fps_ctl_target(ctl);
    ctl->tls_dir = target.tls_dir;
    ctl->caller =
        (struct fps_caller){fps_ctl_dial(ctl, error), .retry_timeout_ms = RETRY_TIMEOUT_MS};
    return ctl->caller.client != NULL &&
           (get_server_status(ctl, error) || add_advice(error, target.url));
}

bool fps_ctl_check_server_option(const fps_ctl *ctl, GError **error)
{
    const struct fps_options *options = &ctl->options;
    return options->server == NULL || !(options->local || options->slurm) ||
           fps_fail(error, FPS_INVALID,
                    "--%s starts a server of its own, so it cannot go with --server",
                    options->local ? "local" : "slurm");
}

bool fps_ctl_pin_store(fps_ctl *ctl, bool undo, GError **error)
{
    while (
        !fps_call(&ctl->caller, FPS_STORE_PIN, &(struct fps_pin){undo}, NULL, FPS_BULK_MS, error)) {
        if (fps_error_status(*error) != FPS_CONFLICT)
            return false;
        g_clear_error(error);
        fps_print_progress("waiting for prune to end");
        g_usleep(PIN_RETRY_MS * G_TIME_SPAN_MILLISECOND);
    }
    return true;
}

bool fps_ctl_connect_to_history(fps_ctl *ctl, GError **error)
{
    bool local =
        ctl->options.local || (ctl->options.state_dir != NULL && ctl->options.server == NULL);
    return fps_ctl_check_server_option(ctl, error) &&
           (local && !fps_ctl_is_member(ctl)
                ? fps_local_start(ctl, (struct fps_cluster_size){0}, error)
                : fps_ctl_connect(ctl, error));
}

void fps_ctl_disconnect(fps_ctl *ctl)
{
    g_clear_pointer(&ctl->caller.client, fps_client_free);
    g_clear_pointer(&ctl->federation, fps_federation_client_close);
    g_clear_pointer(&ctl->daemons, fps_subprocesses_free);
    g_clear_pointer(&ctl->tmpdir, fps_tmpdir_free);
}
