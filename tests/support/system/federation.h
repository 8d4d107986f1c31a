/* A federation of real processes in the test's scratch folder: four replicas, four sites and a
 * submitter. Replica i has the state folder ri, and site i has si and the data si.csv, all counted
 * from 0. */
#pragma once

#include "tests/support/system/command.h"

#define MEMBER "--members members.json --key ada.key"

enum {
    FEDERATION_SIZE = 4,
    FEDERATION_BYZANTINE = 2, /* the replica that leads the updates phase of every other round */
};

struct federation {
    struct command *replicas[FEDERATION_SIZE], *sites[FEDERATION_SIZE];
};

/* Writes the keys, the membership, the data and job.json. Nothing runs yet. */
void federation_prepare(void);

/* `program` is flexps-server, or a command line that starts a Byzantine replica. */
void federation_start_replica(struct federation *federation, unsigned index, const char *program);
void federation_start_site(struct federation *federation, unsigned index);

/* Prepares the federation, and starts every replica and site. Unless `fault` is NULL, one replica
 * is Byzantine, with that fault of byzantine_replica.c. */
struct federation federation_start(const char *fault);

/* Waits for the job to have done this many rounds, and returns its summary. */
json_t *federation_await_rounds(const char *id, double rounds);

/* Waits until the members with these state folders have the tree that `summary` describes. */
void federation_await_trees(const json_t *summary, const char *folders);
