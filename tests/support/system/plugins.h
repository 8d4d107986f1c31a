/* Clusters that run plug-ins. */
#pragma once

#include "tests/support/system/cluster.h"

/* Makes a scratch folder of this name with the examples and the test plug-ins, and returns it. */
const char *plugins_install(const char *folder);

/* As cluster_start_worker, with a plug-in folder. */
struct command *plugins_start_worker(struct cluster *cluster, const char *folder, unsigned threads,
                                     const char *cgroup);

/* A running server and its workers, whose folder is "plugins". */
struct cluster plugins_start_cluster(unsigned workers, unsigned threads);

/* Writes NAME.json, which runs that plug-in on `edges` into NAME-out, and returns its path. */
const char *plugins_job(const char *name, const char *edges);
