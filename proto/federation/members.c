#include "proto/federation/members.h"

#include "common/base/settings.h"
#include "common/base/text.h"
#include "common/model/plan.h"
#include "proto/net/address.h"

#include <string.h>

enum {
    FORMAT = 1
};

const char *const fps_member_role_names[] = {"replica", "site", "submitter", NULL};
static const char *const list_names[] = {"replicas", "sites", "submitters"};
static const size_t limits[] = {FPS_MAX_REPLICAS, FPS_MAX_SITES, FPS_MAX_SUBMITTERS};

struct file {
    uint64_t version;
    json_t *replicas, *sites, *submitters;
};

static const struct fps_setting file_settings[] = {
    FPS_COUNT(struct file, version, 1, FORMAT, FORMAT, "the version of the file's format"),
    FPS_SETTING(struct file, replicas, list, .help = "the servers"),
    FPS_SETTING(struct file, sites, list, .help = "the workers, which hold the data"),
    FPS_SETTING(struct file, submitters, list, .help = "who may start and cancel jobs"),
    {0},
};

struct entry {
    char *name, *key, *url;
};

static const struct fps_setting entry_settings[] = {
    FPS_TEXT(struct entry, name, "what the others call it"),
    FPS_TEXT(struct entry, key, "its public key"),
    FPS_TEXT(struct entry, url, "where a replica listens"),
    {0},
};

void fps_members_clear(fps_members *members)
{
    FPS_EACH (member, members->all) {
        g_free(member->name);
        g_free(member->url);
    }
    fps_list_clear(members->all);
    *members = (fps_members){0};
}

const struct fps_member *fps_members_find(const fps_members *members, const char *name)
{
    FPS_EACH (member, members->all)
        if (strcmp(member->name, name) == 0)
            return member;
    return NULL;
}

static bool check_new_member(const fps_members *members, const struct fps_member *member,
                             GError **error)
{
    g_autofree char *printable = fps_text_printable(member->name);
    if (*member->name == '\0' || strlen(member->name) > FPS_MAX_WORKER_NAME_BYTES ||
        strcmp(printable, member->name) != 0)
        return fps_fail(error, FPS_INVALID, "expected a name of 1 to %d bytes of printable text",
                        FPS_MAX_WORKER_NAME_BYTES);
    if (members->counts[member->role] == limits[member->role])
        return fps_fail(error, FPS_INVALID, "a federation has at most %zu %s", limits[member->role],
                        list_names[member->role]);
    if (member->url != NULL && member->role != FPS_REPLICA)
        return fps_fail(error, FPS_INVALID, "only a replica has a URL");
    FPS_EACH (other, members->all) {
        const char *shared = strcmp(other->name, member->name) == 0                  ? "name"
                             : fps_digest_equal(&other->key, &member->key)           ? "key"
                             : other->url && g_strcmp0(other->url, member->url) == 0 ? "URL"
                                                                                     : NULL;
        if (shared != NULL)
            return fps_fail(error, FPS_INVALID, "the %s %s has that %s already",
                            fps_member_role_names[other->role], other->name, shared);
    }
    return member->url == NULL || fps_address_check(member->url, error);
}

static bool comes_before(const struct fps_member *a, const struct fps_member *b)
{
    return a->role != b->role ? a->role < b->role : strcmp(a->name, b->name) < 0;
}

bool fps_members_add(fps_members *members, struct fps_member member, GError **error)
{
    if (!check_new_member(members, &member, error))
        return false;
    struct fps_member *place = fps_list_add(members->all);
    for (; place > members->all.at && comes_before(&member, place - 1); place--)
        *place = place[-1];
    *place =
        (struct fps_member){g_strdup(member.name), member.role, member.key, g_strdup(member.url)};
    members->counts[member.role]++;
    return true;
}

bool fps_members_remove(fps_members *members, const char *name, GError **error)
{
    struct fps_member *member = (struct fps_member *)fps_members_find(members, name);
    if (member == NULL)
        return fps_fail(error, FPS_NOT_FOUND, "no member is called \"%s\"", name);
    members->counts[member->role]--;
    g_free(member->name);
    g_free(member->url);
    for (members->all.count--; member < members->all.at + members->all.count; member++)
        *member = member[1];
    return true;
}

static bool add_entry(fps_members *members, enum fps_member_role role, json_t *json, GError **error)
{
    struct entry entry = {0};
    struct fps_digest key;
    bool ok =
        fps_settings_parse(entry_settings, json, &(struct fps_setting_origin){.key = ""}, &entry,
                           error) &&
        ((entry.name != NULL && entry.key != NULL) ||
         fps_fail(error, FPS_INVALID, "expected both a name and a key")) &&
        fps_public_key_parse(entry.key, &key, error) &&
        fps_members_add(members, (struct fps_member){entry.name, role, key, entry.url}, error);
    fps_settings_clear(entry_settings, &entry);
    return ok;
}

bool fps_members_parse(fps_members *members, json_t *json, GError **error)
{
    struct file file = {0};
    bool ok = fps_settings_parse(file_settings, json, &(struct fps_setting_origin){.key = ""},
                                 &file, error);
    json_t *lists[] = {file.replicas, file.sites, file.submitters};
    for (enum fps_member_role role = 0; role < FPS_MEMBER_ROLES; role++)
        for (size_t i = 0; ok && i < json_array_size(lists[role]); i++)
            ok = add_entry(members, role, json_array_get(lists[role], i), error) ||
                 fps_fail_within(error, "%s, entry %zu: ", list_names[role], i + 1);
    fps_settings_clear(file_settings, &file);
    return ok;
}

bool fps_members_load(fps_members *members, const char *path, GError **error)
{
    g_autoptr(json_t) json = fps_settings_load(path, error);
    return json != NULL &&
           (fps_members_parse(members, json, error) || fps_fail_within(error, "%s: ", path));
}

json_t *fps_members_json(const fps_members *members, bool with_urls)
{
    json_t *json = json_pack("{si}", "version", FORMAT);
    for (enum fps_member_role role = 0; role < FPS_MEMBER_ROLES; role++)
        json_object_set_new(json, list_names[role], json_array());
    FPS_EACH (member, members->all) {
        struct fps_digest_text key = fps_digest_text(&member->key);
        json_array_append_new(json_object_get(json, list_names[member->role]),
                              json_pack("{ss ss ss*}", "name", member->name, "key", key.hex, "url",
                                        with_urls ? member->url : NULL));
    }
    return json;
}

bool fps_members_equal(const fps_members *a, const fps_members *b)
{
    g_autoptr(json_t) first = fps_members_json(a, false), second = fps_members_json(b, false);
    return json_equal(first, second);
}
