/* Users for an RPC service that a test or a benchmark runs itself. */
#pragma once

#include "proto/rpc/users.h"

#include <unistd.h>

static inline struct fps_token test_token(enum fps_role role)
{
    return (struct fps_token){{{(uint8_t)role}}};
}

/* One of each role. The administrator is also this process's account. */
static inline fps_users *test_users(void)
{
    fps_users *users = fps_users_new();
    for (const char *const *name = fps_role_names; *name != NULL; name++) {
        struct fps_user *user = fps_users_add(users, *name, fps_role_parse(*name), FPS_ADDED_USER);
        user->token = test_token(fps_role_parse(*name));
        user->has_uid = user->role == FPS_ROLE_ADMIN;
        user->uid = geteuid();
    }
    return users;
}
