/* One pass over what a coordinator has stored. It blocks, and the server goes on meanwhile. */
#pragma once

#include "common/store/damage.h"
#include "server/server.h"

struct fps_verification {
    /* Set by the caller: */
    fps_server *server;
    bool repair;
    struct fps_read_pace pace;
    GHashTable *verdicts; /* optional, from fps_verdicts_new: skip checkpoints that are unchanged */
    json_t *damage;       /* an array, to which it adds {"what": a sentence, "repaired": bool} */
    json_t *set_aside;    /* an array, to which it adds the paths of files that were set aside */

    uint64_t files, size_bytes; /* that it has read */
};

/* What earlier passes have found of each checkpoint file. */
GHashTable *fps_verdicts_new(void);

/* The checkpoints of jobs and named tables. A run that still has its rows is made to write them
 * anew, with or without `repair`. */
void fps_verify_checkpoints(struct fps_verification *pass);

/* The store, the catalog, the tokens and the term. */
void fps_verify_history(struct fps_verification *pass);

/* For those two: */

void fps_verify_report(struct fps_verification *pass, bool repaired, const char *format, ...)
    G_GNUC_PRINTF(3, 4);

/* Why the file does not have the digest that ends its name, or NULL. A file that has gone meanwhile
 * is not damaged. */
char *fps_verify_file(struct fps_verification *pass, const char *path);

/* The names in a folder, sorted. Files that were set aside go to `set_aside` instead. */
GPtrArray *fps_verify_list(struct fps_verification *pass, const char *folder);

/* Checks a folder of blobs. To repair a damaged one is to set it aside. */
void fps_verify_blobs(struct fps_verification *pass, const char *folder, bool may_repair);
