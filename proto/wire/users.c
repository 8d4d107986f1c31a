#include "proto/wire/users.h"

#include <string.h>

/* clang-format off */
FPS_WIRE_SCHEMA(fps_token_secret,
    FPS_FIELD("random", fps_token_secret, random, PLAIN));

FPS_WIRE_SCHEMA(fps_user_addition,
    FPS_FIELD("name", fps_user_addition, name, TEXT),
    FPS_FIELD("role", fps_user_addition, role, TEXT),
    FPS_FIELD("has_uid", fps_user_addition, has_uid, BOOL),
    FPS_FIELD("uid", fps_user_addition, uid, UINT),
    FPS_NESTED("secret", fps_user_addition, secret, STRUCT, fps_encrypted));

FPS_WIRE_SCHEMA(fps_user_change,
    FPS_FIELD("name", fps_user_change, name, TEXT),
    FPS_FIELD("weight", fps_user_change, weight, REAL),
    FPS_FIELD("sets_max_jobs", fps_user_change, sets_max_jobs, BOOL),
    FPS_FIELD("sets_max_bytes", fps_user_change, sets_max_bytes, BOOL),
    FPS_FIELD("max_jobs", fps_user_change, max_jobs, UINT),
    FPS_FIELD("max_bytes", fps_user_change, max_bytes, UINT));

FPS_WIRE_SCHEMA(fps_share_request,
    FPS_FIELD("object", fps_share_request, object, TEXT),
    FPS_FIELD("user", fps_share_request, user, TEXT),
    FPS_FIELD("write", fps_share_request, write, BOOL),
    FPS_FIELD("revoke", fps_share_request, revoke, BOOL));
/* clang-format on */

bool fps_check_user_name(const char *name, GError **error)
{
    size_t length = strlen(name);
    return (length > 0 && length <= FPS_MAX_USER_NAME_BYTES && strchr(".-@", *name) == NULL &&
            strspn(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_.-@") == length) ||
           fps_fail(error, FPS_INVALID,
                    "a user's name has from 1 to %d ASCII letters, digits, \"_\", \".\", \"-\" and "
                    "\"@\", and starts with none of the last three",
                    FPS_MAX_USER_NAME_BYTES);
}
