/* flexpsctl members, which makes keys and edits the membership file of a federation. */
#include "proto/federation/members.h"
#include "ctl/commands/commands.h"
#include "ctl/ui/print.h"

#include <string.h>

#define USAGE                                                                                      \
    "usage: flexpsctl members key KEY | list FILE | remove FILE NAME | add FILE NAME KEY.pub "     \
    "--role replica|site|submitter [--url URL]"

static bool make_key(const fps_ctl *ctl, const char *path, GError **error)
{
    struct fps_identity identity;
    if (!fps_identity_create(path, &identity, error))
        return false;
    struct fps_digest_text key = fps_digest_text(&identity.key);
    sodium_memzero(&identity, sizeof identity);
    if (ctl->options.json)
        fps_print_json(json_pack("{so ss}", "file", fps_json_text(path), "key", key.hex));
    else
        fps_print_line("wrote a secret key to %s, and its public key to %s.pub", path, path);
    return true;
}

/* `given` is a public key in hexadecimal, or a file that holds one. */
static bool read_key(const char *given, struct fps_digest *key, GError **error)
{
    g_autofree char *text = NULL;
    if (fps_public_key_parse(given, key, NULL))
        return true;
    if (!g_file_get_contents(given, &text, NULL, error))
        return fps_error_recode(error, FPS_INVALID);
    return fps_public_key_parse(g_strstrip(text), key, error) ||
           fps_fail_within(error, "%s: ", given);
}

static bool add(const fps_ctl *ctl, fps_members *members, GError **error)
{
    struct fps_member member = {ctl->arguments[2], .url = ctl->options.url};
    while (member.role < FPS_MEMBER_ROLES &&
           g_strcmp0(fps_member_role_names[member.role], ctl->options.role) != 0)
        member.role++;
    if (member.role == FPS_MEMBER_ROLES)
        return fps_fail(error, FPS_INVALID, "--role: expected replica, site or submitter");
    if (member.role == FPS_REPLICA && member.url == NULL)
        return fps_fail(error, FPS_INVALID, "--url: missing; say where the replica listens");
    return read_key(ctl->arguments[3], &member.key, error) &&
           fps_members_add(members, member, error);
}

static bool save(const fps_members *members, const char *path, GError **error)
{
    g_autoptr(json_t) json = fps_members_json(members, true);
    g_autofree char *pretty = fps_json_pretty(json);
    g_autofree char *text = g_strconcat(pretty, "\n", NULL);
    return g_file_set_contents(path, text, -1, error);
}

static void print_counts(const fps_members *members, const char *path)
{
    const size_t *counts = members->counts;
    fps_print_line("%s: replicas %zu (tolerates %zu faulty), sites %zu (tolerates %zu faulty), "
                   "submitters %zu",
                   path, counts[FPS_REPLICA], fps_replicas_faulty(MAX(counts[FPS_REPLICA], 1)),
                   counts[FPS_SITE], (MAX(counts[FPS_SITE], 1) - 1) / 3, counts[FPS_SUBMITTER]);
}

static void print_members(const fps_members *members)
{
    fps_grid *grid = fps_grid_new("NAME ROLE KEY URL");
    FPS_EACH (member, members->all) {
        fps_grid_add(grid, "%s", member->name);
        fps_grid_add(grid, "%s", fps_member_role_names[member->role]);
        fps_grid_add(grid, "%s", fps_digest_text(&member->key).hex);
        fps_grid_add(grid, "%s", member->url != NULL ? member->url : "");
    }
    fps_grid_print(grid);
}

bool fps_command_members(fps_ctl *ctl, GError **error)
{
    const char *verb = ctl->arguments[0], *path = ctl->arguments[1];
    bool adds = g_str_equal(verb, "add"), removes = g_str_equal(verb, "remove");
    bool lists = g_str_equal(verb, "list");
    guint wanted = adds ? 4 : removes ? 3 : lists || g_str_equal(verb, "key") ? 2 : 0;
    if (g_strv_length(ctl->arguments) != wanted ||
        (!adds && (ctl->options.role != NULL || ctl->options.url != NULL)))
        return fps_fail(error, FPS_INVALID, USAGE);
    if (!adds && !removes && !lists)
        return make_key(ctl, path, error);
    g_auto(fps_members) members = {0};
    if (((!adds || g_file_test(path, G_FILE_TEST_EXISTS)) &&
         !fps_members_load(&members, path, error)) ||
        (adds && !add(ctl, &members, error)) ||
        (removes && !fps_members_remove(&members, ctl->arguments[2], error)) ||
        (!lists && !save(&members, path, error)))
        return false;
    if (ctl->options.json) {
        fps_print_json(fps_members_json(&members, true));
        return true;
    }
    if (lists)
        print_members(&members);
    print_counts(&members, path);
    return true;
}
