/* The messages that change users and shares. */
#pragma once

#include "proto/wire/encrypted.h"

enum {
    FPS_MAX_USER_NAME_BYTES = 64
};

/* Refuses a name that is unsafe in a folder's name or in OWNER/NAME. */
bool fps_check_user_name(const char *name, GError **error);

/* From which both sides make a token's text; see fps_token_text. */
struct fps_token_secret {
    struct fps_digest random;
};

/* Adds a user, or gives one a new token. */
struct fps_user_addition {
    char *name;
    char *role; /* empty to keep it, or for a new user "user" */
    bool has_uid;
    uint64_t uid;
    struct fps_encrypted secret; /* an fps_token_secret; empty for a user without a token */
};

/* For users.set. users.revoke takes only the name. */
struct fps_user_change {
    char *name;
    double weight; /* 0 to keep it */
    bool sets_max_jobs, sets_max_bytes;
    uint64_t max_jobs, max_bytes;
};

struct fps_share_request {
    char *object; /* a table's name, or else a job as for job.show */
    char *user;
    bool write, revoke;
};

extern const struct fps_wire_schema fps_token_secret_schema, fps_user_addition_schema,
    fps_user_change_schema, fps_share_request_schema;
