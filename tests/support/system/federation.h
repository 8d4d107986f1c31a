/* Four replicas, four sites and a submitter, in the test's scratch folder. Replica i has the state
 * folder ri, and site i has si and the data si.csv, all counted from 0. */
#pragma once

#include "tests/support/system/command.h"

#define MEMBER "--members members.json --key ada.key"

enum {
    FEDERATION_SIZE = 4,
    FEDERATION_LIAR = 2, /* the replica that leads on the updates of every other round */
};

struct federation {
    struct command *replicas[FEDERATION_SIZE], *sites[FEDERATION_SIZE];
};

/* Writes the keys, the membership, the data and job.json. Nothing runs yet. */
void federation_prepare(void);

/* `program` is flexps-server, or a line that starts one that lies. */
void federation_start_replica(struct federation *all, unsigned index, const char *program);
void federation_start_site(struct federation *all, unsigned index);

/* Prepares it, and starts all of them. One replica lies in that way, unless it is NULL. */
struct federation federation_start(const char *lie);

/* Waits for the job to have done this many rounds, and returns its summary. */
json_t *federation_await_rounds(const char *id, double rounds);

/* Waits until the members with these state folders have the tree that `summary` describes. */
void federation_await_trees(const json_t *summary, const char *folders);
