/* flexpsctl users and share */
#include "common/base/text.h"
#include "common/store/atomic_file.h"
#include "ctl/commands/commands.h"
#include "ctl/connect.h"
#include "ctl/options.h"
#include "ctl/ui/print.h"

#include <math.h>

#define USAGE                                                                                      \
    "usage: flexpsctl users [list | add NAME --output FILE | set NAME OPTION... | revoke NAME]"

static void add_size(fps_grid *grid, const json_t *user, const char *key)
{
    g_autofree char *size = g_format_size((guint64)fps_json_number_at(user, key));
    fps_grid_add(grid, "%s", json_is_number(json_object_get(user, key)) ? size : "-");
}

static void add_count(fps_grid *grid, const json_t *user, const char *key)
{
    g_autofree char *count = g_strdup_printf("%.0f", fps_json_number_at(user, key));
    fps_grid_add(grid, "%s", json_is_number(json_object_get(user, key)) ? count : "-");
}

static void print_users(const json_t *users)
{
    fps_grid *grid = fps_grid_new("NAME ROLE >UID >WEIGHT >MAX-JOBS >USED >MAX-BYTES NOTE");
    for (size_t i = 0; i < json_array_size(users); i++) {
        const json_t *user = json_array_get(users, i);
        fps_grid_add(grid, "%s", fps_json_text_at(user, "name"));
        fps_grid_add(grid, "%s", fps_json_text_at(user, "role"));
        add_count(grid, user, "uid");
        fps_grid_add(grid, "%g", fps_json_number_at(user, "weight"));
        add_count(grid, user, "max_jobs");
        add_size(grid, user, "used_bytes");
        add_size(grid, user, "max_bytes");
        fps_grid_add(grid, "%s",
                     json_is_true(json_object_get(user, "revoked"))     ? "revoked"
                     : json_is_true(json_object_get(user, "has_token")) ? "has a token"
                                                                        : "");
    }
    fps_grid_print(grid);
}

static json_t *call(fps_ctl *ctl, enum fps_method method, const void *request, GError **error)
{
    return fps_ctl_connect(ctl, error) ? fps_ctl_request_json(ctl, method, request, error) : NULL;
}

/* Prints the reply if that was asked for. Otherwise it is left to the caller to print a line. */
static bool needs_line(const fps_ctl *ctl, json_t *reply)
{
    if (reply != NULL && ctl->options.json)
        fps_print_json(json_incref(reply));
    return reply != NULL && !ctl->options.json;
}

static bool list(fps_ctl *ctl, GError **error)
{
    g_autoptr(json_t) users = call(ctl, FPS_USERS_LIST, NULL, error);
    if (needs_line(ctl, users))
        print_users(users);
    return users != NULL;
}

static bool check_replaceable(const char *path, GError **error)
{
    return !g_file_test(path, G_FILE_TEST_EXISTS) || fps_token_file_is_replaceable(path) ||
           fps_fail(error, FPS_INVALID, "--output: %s exists, and is not a token", path);
}

static fps_atomic_file *begin_token_file(const char *path, const struct fps_token_secret *secret,
                                         GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path), *text = fps_token_text(secret);
    g_autoptr(fps_atomic_file) file =
        check_replaceable(path, error) ? fps_atomic_file_begin(folder, FPS_SYNCED, error) : NULL;
    if (file != NULL && fps_atomic_file_append(file, text, strlen(text), error))
        return g_steal_pointer(&file);
    fps_error_recode(error, FPS_INVALID);
    return NULL;
}

static void print_addition(const fps_ctl *ctl, const json_t *user)
{
    const char *name = fps_json_text_at(user, "name"), *path = ctl->options.output;
    bool is_new = strcmp(fps_json_text_at(user, "event"), "user_added") == 0;
    fps_print_line("%s %s, with the role %s%s%s", is_new ? "added" : "changed", name,
                   fps_json_text_at(user, "role"),
                   path == NULL ? ""
                   : is_new     ? "; its token is in "
                                : "; its only token is now the one in ",
                   path != NULL ? path : "");
}

/* The token is written first, and gets its name only once the server has it. So a failure of either
 * leaves the old token in force and in its file. */
static bool add(fps_ctl *ctl, GError **error)
{
    const struct fps_options *options = &ctl->options;
    struct fps_user_addition addition = {ctl->arguments[1], options->role,
                                         .has_uid = options->uid != NULL};
    struct fps_token_secret secret = {fps_auth_nonce()};
    g_autoptr(fps_atomic_file) file = NULL;
    if (options->output == NULL && options->uid == NULL)
        return fps_fail(error, FPS_INVALID, "users add needs --output for a token, or --uid");
    if (!fps_check_user_name(addition.name, error) ||
        !fps_option_count("uid", options->uid, 0, UINT32_MAX - 1, &addition.uid, error) ||
        !fps_ctl_connect(ctl, error) ||
        (options->output != NULL &&
         (file = begin_token_file(options->output, &secret, error)) == NULL))
        return false;
    if (file != NULL)
        addition.secret = fps_encrypt(&fps_token_secret_schema, &secret,
                                      fps_client_token_key(ctl->caller.client));
    g_autoptr(GBytes) encrypted = addition.secret.data;
    g_autoptr(json_t) user = fps_ctl_request_json(ctl, FPS_USERS_ADD, &addition, error);
    if (user == NULL || (file != NULL && !fps_atomic_file_finish(file, options->output, error)))
        return false;
    if (needs_line(ctl, user))
        print_addition(ctl, user);
    return true;
}

static bool read_weight(const char *text, double *weight, GError **error)
{
    char *end = NULL;
    *weight = text != NULL ? g_ascii_strtod(text, &end) : 0;
    return text == NULL || (end != text && *end == '\0' && *weight > 0 && isfinite(*weight)) ||
           fps_fail(error, FPS_INVALID, "--weight: expected a number above 0, not \"%s\"", text);
}

/* A bare number is of bytes. */
static bool read_quota(const char *text, uint64_t *size_bytes, GError **error)
{
    return (text != NULL && g_ascii_string_to_unsigned(text, 10, 0, INT64_MAX, size_bytes, NULL)) ||
           fps_option_size("max-bytes", text, size_bytes, error);
}

static bool set(fps_ctl *ctl, GError **error)
{
    const struct fps_options *options = &ctl->options;
    struct fps_user_change change = {ctl->arguments[1], .sets_max_jobs = options->max_jobs != NULL,
                                     .sets_max_bytes = options->max_bytes != NULL};
    if (options->weight == NULL && !change.sets_max_jobs && !change.sets_max_bytes)
        return fps_fail(error, FPS_INVALID, "users set needs --weight, --max-jobs or --max-bytes");
    if (!read_weight(options->weight, &change.weight, error) ||
        !fps_option_count("max-jobs", options->max_jobs, 0, UINT32_MAX, &change.max_jobs, error) ||
        !read_quota(options->max_bytes, &change.max_bytes, error))
        return false;
    g_autoptr(json_t) user = call(ctl, FPS_USERS_SET, &change, error);
    g_autoptr(json_t) one = json_pack("[O*]", user);
    if (needs_line(ctl, user))
        print_users(one);
    return user != NULL;
}

static bool revoke_user(fps_ctl *ctl, GError **error)
{
    g_autoptr(json_t) user =
        call(ctl, FPS_USERS_REVOKE, &(struct fps_user_change){.name = ctl->arguments[1]}, error);
    if (needs_line(ctl, user))
        fps_print_line("revoked %s, whose jobs and tables remain", ctl->arguments[1]);
    return user != NULL;
}

bool fps_command_users(fps_ctl *ctl, GError **error)
{
    static const struct {
        const char *name, *other_options;
        fps_command_fn *run;
    } verbs[] = {{"list", "output role:user uid weight max-jobs max-bytes", list},
                 {"add", "weight max-jobs max-bytes", add},
                 {"set", "output role:user uid", set},
                 {"revoke", "output role:user uid weight max-jobs max-bytes", revoke_user}};
    guint given = g_strv_length(ctl->arguments);
    size_t verb = 0;
    while (given > 0 && verb < G_N_ELEMENTS(verbs) &&
           !g_str_equal(ctl->arguments[0], verbs[verb].name))
        verb++;
    if (verb == G_N_ELEMENTS(verbs) || (given == 2) != (verb > 0))
        return fps_fail(error, FPS_INVALID, USAGE);
    g_autoptr(json_t) others = fps_options_given(ctl, verbs[verb].other_options);
    const char *other = json_object_iter_key(json_object_iter(others));
    if (other != NULL)
        return fps_fail(error, FPS_INVALID, "--%.*s does not go with users %s",
                        (int)strcspn(other, ":"), other, verbs[verb].name);
    return verbs[verb].run(ctl, error);
}

bool fps_command_share(fps_ctl *ctl, GError **error)
{
    struct fps_share_request request = {ctl->arguments[0], ctl->arguments[1], ctl->options.write,
                                        ctl->options.revoke};
    if (request.write && request.revoke)
        return fps_fail(error, FPS_INVALID, "give --write or --revoke, not both");
    g_autoptr(json_t) share = call(ctl, FPS_USERS_SHARE, &request, error);
    if (needs_line(ctl, share))
        fps_print_line("%s may %s the %s %s/%s", request.user,
                       request.revoke  ? "no longer use"
                       : request.write ? "read and write"
                                       : "read",
                       json_object_get(share, "job") != NULL ? "job" : "table",
                       fps_json_text_at(share, "owner"), fps_json_text_at(share, "name"));
    return share != NULL;
}
