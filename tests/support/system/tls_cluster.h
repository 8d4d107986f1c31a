/* TLS for tests: certificates, and a server that listens on ipc, tcp and tls+tcp. */
#pragma once

#include "tests/support/skip.h"
#include "tests/support/system/cluster.h"

#include <nng/nng.h>
#include <nng/supplemental/tls/tls.h>

/* Makes the authority "ca", and from it the folders "server", "worker" and "user". */
void tls_cluster_issue_certificates(void);

/* Issues a certificate from the authority, and copies its files over those in `folder`. */
void tls_cluster_renew(const char *authority, const char *role, const char *folder);

/* Makes the holder of `folder` trust one authority, or also a second unless that is NULL. */
void tls_cluster_trust(const char *folder, const char *authority, const char *second);

/* Whether a handshake succeeds with the certificate in `folder`. */
bool tls_cluster_connects(const char *url, const char *folder);

struct tls_cluster {
    struct cluster cluster;
    const char *tls_url;
    const char *events_url;
};

/* Issues the certificates, and starts a server on loopback. Its events go to `events_url`. */
struct tls_cluster tls_cluster_start(const char *events_url);

/* The options that reach `url` with this role's token, and its certificate if that is needed. */
const char *tls_cluster_options(const struct cluster *cluster, const char *url, const char *role);

/* Not NULL if nng was built without TLS. flexps does not need it, but an nng peer does. */
const struct test_skip *tls_cluster_lacks_nng_tls(void);

/* For dialling with nng. It trusts "ca", and presents the certificate in `folder`, if any. */
nng_tls_config *tls_cluster_nng_config(const char *folder);
