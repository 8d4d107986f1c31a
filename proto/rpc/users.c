#include "proto/rpc/users.h"

/* clang-format off */
static FPS_WIRE_SCHEMA(fps_user,
    FPS_FIELD("name", fps_user, name, TEXT),
    FPS_FIELD("role", fps_user, role, UINT),
    FPS_FIELD("origin", fps_user, origin, UINT),
    FPS_FIELD("token", fps_user, token, PLAIN),
    FPS_FIELD("has_uid", fps_user, has_uid, BOOL),
    FPS_FIELD("uid", fps_user, uid, UINT),
    FPS_FIELD("account", fps_user, account, TEXT),
    FPS_FIELD("is_revoked", fps_user, is_revoked, BOOL),
    FPS_FIELD("weight", fps_user, weight, REAL),
    FPS_FIELD("max_jobs", fps_user, max_jobs, UINT),
    FPS_FIELD("max_bytes", fps_user, max_bytes, UINT));

static FPS_WIRE_SCHEMA(fps_share,
    FPS_FIELD("is_job", fps_share, object.is_job, BOOL),
    FPS_FIELD("owner", fps_share, object.owner, TEXT),
    FPS_FIELD("name", fps_share, object.name, TEXT),
    FPS_FIELD("user", fps_share, user, TEXT),
    FPS_FIELD("may_write", fps_share, may_write, BOOL));

FPS_WIRE_SCHEMA(fps_users,
    FPS_FIELD("revision", fps_users, revision, UINT),
    FPS_NESTED("users", fps_users, all, LIST, fps_user),
    FPS_NESTED("shares", fps_users, shares, LIST, fps_share));
/* clang-format on */

const char *const fps_role_names[] = {"user", "worker", "admin", NULL};
static const enum fps_role named_roles[] = {FPS_ROLE_USER, FPS_ROLE_WORKER, FPS_ROLE_ADMIN};

const char *fps_role_name(uint64_t role)
{
    for (size_t i = 0; i < G_N_ELEMENTS(named_roles); i++)
        if (named_roles[i] == role)
            return fps_role_names[i];
    return "member";
}

enum fps_role fps_role_parse(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(named_roles); i++)
        if (strcmp(fps_role_names[i], name) == 0)
            return named_roles[i];
    return FPS_ROLE_NONE;
}

fps_users *fps_users_new(void)
{
    return g_atomic_rc_box_new0(fps_users);
}

static struct fps_share copy_share(struct fps_object object, const char *user, bool may_write)
{
    return (struct fps_share){
        {object.is_job, g_strdup(object.owner), g_strdup(object.name)}, g_strdup(user), may_write};
}

fps_users *fps_users_copy(const fps_users *users)
{
    fps_users *copy = fps_users_new();
    copy->revision = users->revision;
    fps_list_copy(copy->all, users->all);
    FPS_EACH (user, copy->all) {
        user->name = g_strdup(user->name);
        user->account = g_strdup(user->account);
    }
    FPS_EACH (share, users->shares)
        *fps_list_add(copy->shares) = copy_share(share->object, share->user, share->may_write);
    return copy;
}

fps_users *fps_users_ref(fps_users *users)
{
    return g_atomic_rc_box_acquire(users);
}

static void clear_users(void *data)
{
    FPS_EACH (user, ((fps_users *)data)->all)
        sodium_memzero(&user->token, sizeof user->token);
    fps_wire_clear(&fps_users_schema, data);
}

void fps_users_unref(fps_users *users)
{
    g_atomic_rc_box_release_full(users, clear_users);
}

struct fps_user *fps_users_add(fps_users *users, const char *name, enum fps_role role,
                               enum fps_user_origin origin)
{
    size_t index = users->all.count;
    while (origin != FPS_ADDED_USER && index > 0 &&
           users->all.at[index - 1].origin == FPS_ADDED_USER)
        index--;
    fps_list_insert(
        users->all, index,
        ((struct fps_user){g_strdup(name), role, origin, .account = g_strdup(""), .weight = 1}));
    return &users->all.at[index];
}

struct fps_user *fps_users_find(const fps_users *users, const char *name)
{
    FPS_EACH (user, users->all)
        if (strcmp(user->name, name) == 0)
            return user;
    return NULL;
}

struct fps_user *fps_users_find_uid(const fps_users *users, uint64_t uid)
{
    FPS_EACH (user, users->all)
        if (user->has_uid && user->uid == uid)
            return user;
    return NULL;
}

const char *fps_user_as_owner(const struct fps_user *user)
{
    return user->origin == FPS_ACCOUNT_USER && user->role == FPS_ROLE_ADMIN ? FPS_ADMIN
                                                                            : user->name;
}

const char *fps_users_as_owner(const fps_users *users, const char *name)
{
    for (size_t i = 0; i < users->all.count && users->all.at[i].origin != FPS_ADDED_USER; i++)
        if (strcmp(users->all.at[i].name, name) == 0 && users->all.at[i].role == FPS_ROLE_ADMIN)
            return FPS_ADMIN;
    return name;
}

static int compare_objects(struct fps_object a, struct fps_object b)
{
    int order = a.is_job != b.is_job ? a.is_job - b.is_job : strcmp(a.owner, b.owner);
    return order != 0 ? order : strcmp(a.name, b.name);
}

/* Where that user's share of the object is, or would be. */
static size_t share_index(const fps_users *users, struct fps_object object, const char *user)
{
    size_t low = 0;
    for (size_t high = users->shares.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = compare_objects(users->shares.at[middle].object, object);
        if ((order != 0 ? order : strcmp(users->shares.at[middle].user, user)) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct fps_share *find_share(const fps_users *users, struct fps_object object,
                                    const char *user)
{
    size_t index = share_index(users, object, user);
    struct fps_share *share = index < users->shares.count ? &users->shares.at[index] : NULL;
    return share != NULL && compare_objects(share->object, object) == 0 &&
                   strcmp(share->user, user) == 0
               ? share
               : NULL;
}

enum fps_access fps_users_access(const fps_users *users, const struct fps_user *user,
                                 struct fps_object object)
{
    if (user->role != FPS_ROLE_USER)
        return user->role == FPS_ROLE_ADMIN ? FPS_OWNS : FPS_NO_ACCESS;
    if (strcmp(user->name, object.owner) == 0)
        return FPS_OWNS;
    const struct fps_share *share = find_share(users, object, user->name);
    return share == NULL ? FPS_NO_ACCESS : share->may_write ? FPS_MAY_WRITE : FPS_MAY_READ;
}

static void remove_shares(fps_users *users, size_t first, size_t count)
{
    for (size_t i = first; i < first + count; i++)
        fps_wire_clear(&fps_share_schema, &users->shares.at[i]);
    users->shares.count -= count;
    for (size_t i = first; count > 0 && i < users->shares.count; i++)
        users->shares.at[i] = users->shares.at[i + count];
}

void fps_users_share(fps_users *users, struct fps_object object, const char *user,
                     enum fps_access access)
{
    size_t index = share_index(users, object, user);
    remove_shares(users, index, find_share(users, object, user) != NULL);
    if (access != FPS_NO_ACCESS)
        fps_list_insert(users->shares, index, copy_share(object, user, access >= FPS_MAY_WRITE));
}

const struct fps_share *fps_users_shares_of(const fps_users *users, struct fps_object object,
                                            size_t *count)
{
    size_t first = share_index(users, object, "");
    for (*count = 0; first + *count < users->shares.count &&
                     compare_objects(users->shares.at[first + *count].object, object) == 0;)
        ++*count;
    return *count > 0 ? &users->shares.at[first] : NULL;
}

void fps_users_unshare(fps_users *users, struct fps_object object)
{
    size_t count = 0;
    fps_users_shares_of(users, object, &count);
    remove_shares(users, share_index(users, object, ""), count);
}

bool fps_check_access(enum fps_access has, enum fps_access needs, struct fps_object object,
                      GError **error)
{
    return has >= needs ||
           fps_fail(error, FPS_DENIED, "%s %s belongs to %s, %s", object.is_job ? "job" : "table",
                    object.name, object.owner,
                    has == FPS_NO_ACCESS ? "who has not shared it with you"
                    : needs == FPS_OWNS  ? "and only its owner may do that"
                                         : "who has shared it with you without --write");
}
