/* The inside of the catalog service, shared by its writing side and catalog_queries.c. */
#pragma once

#include "server/catalog/catalog_service.h"
#include "server/long_poll.h"

/* A job's latest summary, cached because it changes too often to write, or the write failed. */
struct fps_job_update {
    uint64_t revision;
    char *state;
    char *crashes; /* JSON, which the next coordinator must find too */
    char *summary;
    bool ended;
    bool unwritten; /* its state has changed, and the catalog does not say so */
    struct fps_result result;
};

struct fps_catalog_service {
    fps_server *server;
    GHashTable *updates; /* by id */
    GQueue events;       /* items that are not written yet, as while the disk is full */
    uint64_t last_revision;
    struct fps_long_polls watchers;
    char *last_error;
    int64_t retried_us;
};

void fps_catalog_queries_route(fps_catalog_service *service);
