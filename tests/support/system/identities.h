/* A cluster as its users see it. Each has a token in NAME.token, in the scratch folder.
 *
 *     struct cluster cluster = identities_cluster(1, NULL);
 *     struct cluster ada = identity_add(&cluster, "ada");
 *     ctl_run(&ada, 0, "run %s", job_tiny());
 */
#pragma once

#include "proto/rpc/client.h"
#include "tests/support/system/client.h"

/* A running server, and this many workers that have only the worker's role. */
struct cluster identities_cluster(unsigned workers, const char *settings);

/* Starts the worker NAME with the token of `user`, and waits until it has joined. */
struct command *identity_start_worker(const struct cluster *cluster, const char *name,
                                      const char *user, const char *options);

/* The cluster under a user's token, for ctl_run and its kin. It outlasts a restart. */
struct cluster identity_view(const struct cluster *cluster, const char *name);

/* Adds an ordinary user, and returns its view. */
struct cluster identity_add(const struct cluster *cluster, const char *name);

/* NAME.token, or the state folder's for admin, user and worker. */
const char *identity_token_path(const struct cluster *cluster, const char *name);

/* The user's line of the administrator's `flexpsctl users`, or NULL. */
json_t *identity_status(const struct cluster *cluster, const char *name);

#define assert_denied(view, part, ...)                                                             \
    assert_refused(6, (part), "%s", ctl_line((view), __VA_ARGS__))

/* These three connect over tcp. The caller frees the result. */
fps_client *identity_client(const struct cluster *cluster, const char *name);
flexps *identity_connect(const struct cluster *cluster, const char *name);
flexps_table *identity_open(const struct cluster *cluster, const char *name, const char *table);

flexps_table *identity_create(const struct cluster *cluster, const char *name, const char *table,
                              struct flexps_spec spec);

/* The status of opening a table. */
flexps_status identity_try_open(const struct cluster *cluster, const char *name, const char *table);

/* Starts a shard server on tcp, and waits until the coordinator can use it. */
struct command *identities_start_shard_server(const struct cluster *cluster, const char *name);

/* The status of a call whose reply does not matter. */
enum fps_status identity_try(fps_client *client, enum fps_method method, const void *request);

/* A connection that this uid has made. A test that gives another uid than its own is added unless
 * identities_lack_uids(). */
fps_channel *identity_dial(uid_t uid, const char *url);
const struct test_skip *identities_lack_uids(void);
