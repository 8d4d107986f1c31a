#include "server/users/user_files.h"

#include <pwd.h>
#include <unistd.h>

#define FORMAT "flexps users 1\n"

enum {
    ACCOUNT_BYTES = 16384
};

char *fps_account_name(uint64_t uid)
{
    struct passwd entry, *found = NULL;
    char strings[ACCOUNT_BYTES];
    getpwuid_r((uid_t)uid, &entry, strings, sizeof strings, &found);
    return found != NULL ? g_utf8_make_valid(found->pw_name, -1) : NULL;
}

void fps_user_set_uid(struct fps_user *user, uint64_t uid)
{
    user->has_uid = true;
    user->uid = uid;
    g_free(user->account);
    g_autofree char *name = fps_account_name(uid);
    user->account = g_strdup(name != NULL ? name : "");
}

bool fps_users_drop_stale_uids(fps_users *users)
{
    bool has_dropped = false;
    FPS_EACH (user, users->all) {
        bool has_account = user->has_uid && *user->account != '\0';
        g_autofree char *name = has_account ? fps_account_name(user->uid) : NULL;
        if (name != NULL && strcmp(name, user->account) != 0) {
            user->has_uid = false;
            has_dropped = true;
        }
    }
    return has_dropped;
}

/* An account whose name another user has goes by `fallback`. */
static void add_account(fps_users *users, uint64_t uid, enum fps_role role, const char *fallback)
{
    const struct fps_user *same = fps_users_find_uid(users, uid);
    if (same != NULL && same->origin == FPS_ACCOUNT_USER)
        return;
    g_autofree char *name = fps_account_name(uid);
    const struct fps_user *namesake = name != NULL ? fps_users_find(users, name) : NULL;
    bool is_free =
        name != NULL && fps_check_user_name(name, NULL) && (namesake == NULL || namesake == same);
    struct fps_user *user = fps_users_add(users, is_free ? name : fallback, role, FPS_ACCOUNT_USER);
    user->has_uid = true;
    user->uid = uid;
}

static void remove_accounts(fps_users *users)
{
    size_t kept = 0;
    FPS_EACH (user, users->all) {
        if (user->origin != FPS_ACCOUNT_USER) {
            users->all.at[kept++] = *user;
            continue;
        }
        g_free(user->name);
        g_free(user->account);
    }
    users->all.count = kept;
}

void fps_users_set_accounts(fps_users *users, const char *worker_account)
{
    struct passwd entry, *found = NULL;
    char strings[ACCOUNT_BYTES];
    remove_accounts(users);
    add_account(users, geteuid(), FPS_ROLE_ADMIN, FPS_ADMIN);
    add_account(users, 0, FPS_ROLE_ADMIN, FPS_ADMIN);
    if (worker_account != NULL)
        getpwnam_r(worker_account, &entry, strings, sizeof strings, &found);
    if (found != NULL)
        add_account(users, found->pw_uid, FPS_ROLE_WORKER, FPS_DEFAULT_WORKER);
}

char *fps_user_files_token_path(const char *state_dir, const char *user)
{
    return g_strdup_printf("%s/%s.token", state_dir, user);
}

static GBytes *encode(const fps_users *users)
{
    g_autoptr(fps_users) stored = fps_users_copy(users);
    stored->revision = 0;
    remove_accounts(stored);
    FPS_EACH (user, stored->all)
        if (user->origin == FPS_TOKEN_FILE_USER)
            user->token = (struct fps_token){0};
    g_autoptr(GBytes) body = fps_wire_to_bytes(&fps_users_schema, stored);
    GString *file = g_string_new(FORMAT);
    g_string_append_len(file, fps_data_of(body), (gssize)fps_size_of(body));
    struct fps_digest digest = fps_digest_of(file->str, file->len);
    return g_string_free_to_bytes(
        g_string_append_len(file, (const char *)digest.bytes, sizeof digest.bytes));
}

static bool is_intact(const char *data, size_t size_bytes)
{
    if (size_bytes < strlen(FORMAT) + FPS_DIGEST_BYTES)
        return false;
    struct fps_digest digest = fps_digest_of(data, size_bytes - FPS_DIGEST_BYTES);
    return memcmp(digest.bytes, data + size_bytes - FPS_DIGEST_BYTES, FPS_DIGEST_BYTES) == 0;
}

/* Leaves `users` empty if there is no file. */
static bool read_file(const char *state_dir, fps_users *users, GError **error)
{
    g_autofree char *path = g_build_filename(state_dir, FPS_USERS_FILE, NULL);
    g_autofree char *data = NULL;
    gsize size_bytes = 0;
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    if (!g_file_get_contents(path, &data, &size_bytes, error))
        return false;
    if (!is_intact(data, size_bytes))
        return fps_fail(error, FPS_FAILED,
                        "%s is damaged; restore it from a backup, or remove it and add the users "
                        "and shares again",
                        path);
    if (!g_str_has_prefix(data, FORMAT))
        return fps_fail(error, FPS_UNSUPPORTED,
                        "%s has a format which this flexps cannot read; upgrade it", path);
    g_autoptr(GBytes) body =
        g_bytes_new_static(data + strlen(FORMAT), size_bytes - strlen(FORMAT) - FPS_DIGEST_BYTES);
    return fps_wire_decode(&fps_users_schema, body, NULL, users, error);
}

static void add_token_file_users(fps_users *users)
{
    static const char *const names[] = {FPS_ADMIN, FPS_DEFAULT_USER, FPS_DEFAULT_WORKER};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (fps_users_find(users, names[i]) == NULL)
            fps_users_add(users, names[i], fps_role_parse(names[i]), FPS_TOKEN_FILE_USER);
}

fps_users *fps_user_files_load(const char *state_dir, GError **error)
{
    g_autoptr(fps_users) users = fps_users_new();
    if (!read_file(state_dir, users, error))
        return NULL;
    add_token_file_users(users);
    FPS_EACH (user, users->all) {
        g_autofree char *path = fps_user_files_token_path(state_dir, user->name);
        if (user->origin == FPS_TOKEN_FILE_USER && !fps_token_ensure(path, &user->token, error))
            return NULL;
    }
    return g_steal_pointer(&users);
}

bool fps_user_files_save(const char *state_dir, const fps_users *users, GError **error)
{
    g_autofree char *path = g_build_filename(state_dir, FPS_USERS_FILE, NULL);
    g_autoptr(GBytes) file = encode(users);
    return g_file_set_contents_full(path, fps_data_of(file), (gssize)fps_size_of(file),
                                    G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                    0600, error);
}

bool fps_user_files_save_tokens(const char *state_dir, fps_users *users, GError **error)
{
    FPS_EACH (user, users->all) {
        if (!fps_digest_is_set(&user->unsaved_secret.random))
            continue;
        g_autofree char *path = fps_user_files_token_path(state_dir, user->name);
        if (!fps_token_write(path, &user->unsaved_secret, error))
            return false;
        sodium_memzero(&user->unsaved_secret, sizeof user->unsaved_secret);
    }
    return true;
}

static bool has_token_file(const char *state_dir, const struct fps_user *user)
{
    g_autofree char *path = fps_user_files_token_path(state_dir, user->name);
    g_autoptr(GError) ignored = NULL;
    struct fps_token stored;
    return fps_token_load(path, &stored, &ignored) &&
           fps_auth_matches(&stored.key, &user->token.key);
}

GStrv fps_user_files_compare(const char *state_dir, const fps_users *users)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    FPS_EACH (user, users->all) {
        g_autofree char *name = g_strconcat(user->name, ".token", NULL);
        if (user->origin == FPS_TOKEN_FILE_USER && !has_token_file(state_dir, user))
            g_strv_builder_add(names, name);
    }
    g_autoptr(fps_users) stored = fps_users_new();
    bool is_readable = read_file(state_dir, stored, NULL);
    add_token_file_users(stored);
    g_autoptr(GBytes) found = encode(stored), expected = encode(users);
    if (!is_readable || !g_bytes_equal(found, expected))
        g_strv_builder_add(names, FPS_USERS_FILE);
    return g_strv_builder_end(names);
}
