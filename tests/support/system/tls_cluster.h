/* Certificates, and a cluster that listens on every kind of address. */
#pragma once

#include "tests/support/system/cluster.h"

#include <nng/nng.h>
#include <nng/supplemental/tls/tls.h>

/* Makes the authority "ca", and from it the folders "server", "worker" and "user". */
void secure_issue_all(void);

struct secure_cluster {
    struct cluster cluster;
    const char *tls_url;
    const char *events_url;
};

/* Issues all, and starts a server on loopback. Its events go to `events_url`. */
struct secure_cluster secure_start(const char *events_url);

/* The options that reach `url` with this role's token, and its certificate if that is needed. */
const char *secure_options(const struct cluster *cluster, const char *url, const char *role);

/* For dialling with nng. It trusts "ca", and shows the certificate in `folder` unless that is NULL.
 */
nng_tls_config *secure_nng_config(const char *folder);
