#include "server/cluster/fencing.h"

#include "common/base/log.h"
#include "proto/rpc/term.h"
#include "server/users/user_registry.h"

#include <inttypes.h>

bool fps_fencing_check(fps_server *server, GError **error)
{
    const struct fps_server_config *config = server->config;
    /* A local server can still show the history of a fenced folder. */
    return config->join != NULL || config->local ||
           fps_term_read_valid(config->state_dir, &server->term, error);
}

static void fence(fps_server *server, uint64_t newer)
{
    fps_service_refuse_all(server->service);
    g_autoptr(GError) error = NULL;
    if (!fps_term_fence(server->config->state_dir, newer, &error))
        fps_log("%s", error->message);
    server->fenced =
        g_error_new(FPS_ERROR, FPS_DENIED,
                    "stopping, because a standby has been promoted (term %" PRIu64 ")", newer);
}

static void exchange_terms(void *self, fps_request *request)
{
    fps_server *server = self;
    const struct fps_signed_term *shown = request->body;
    struct fps_token admin = fps_admin_token(server);
    struct fps_signed_term expected = fps_term_sign(shown->number, &admin);
    if (shown->number > server->term && !server->config->local && server->fenced == NULL &&
        fps_auth_matches(&shown->proof, &expected.proof))
        fence(server, shown->number);
    struct fps_signed_term ours = fps_term_sign(server->term, &admin);
    fps_request_reply(request, &ours);
}

void fps_fencing_route(fps_server *server)
{
    fps_service_route(server->service, FPS_SERVER_TERM, server->coordinator_queue, exchange_terms,
                      server);
}
