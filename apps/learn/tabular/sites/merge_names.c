#include "apps/learn/tabular/sites/merge_names.h"

#include "common/input/ids/spellings.h"

/* The spellings that share a key at some level. */
struct group {
    size_t sites, splitting_sites; /* that have one of them; that have several */
    size_t last_site, names_at_last_site;
    const struct spelling *most_common;
};

struct spelling {
    const char *name;
    struct group *groups[FPS_SPELLING_LEVELS]; /* NULL at a level where it has no key */
};

typedef struct merger {
    GHashTable *groups;   /* by key */
    GPtrArray *spellings; /* in the order of their first mention */
    fps_spellings *names;
} merger;

static void clear_merger(merger *m)
{
    g_hash_table_unref(m->groups);
    g_ptr_array_unref(m->spellings);
    fps_spellings_free(m->names);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(merger, clear_merger)

/* Takes ownership of `key`. */
static struct group *count_mention(merger *m, char *key, size_t site)
{
    struct group *group = g_hash_table_lookup(m->groups, key);
    if (group == NULL)
        g_hash_table_insert(m->groups, key, group = g_new0(struct group, 1));
    else
        g_free(key);
    if (group->sites == 0 || group->last_site != site) {
        group->sites++;
        group->last_site = site;
        group->names_at_last_site = 0;
    }
    group->splitting_sites += ++group->names_at_last_site == 2;
    return group;
}

static void add_name(merger *m, const char *name, size_t site)
{
    struct spelling spelling = {name, {NULL}};
    for (unsigned level = 0; level < FPS_SPELLING_LEVELS; level++) {
        char *key = fps_spelling_key(fps_text_field(name), level);
        spelling.groups[level] = key != NULL ? count_mention(m, key, site) : NULL;
    }
    if (spelling.groups[FPS_SPELLING_EXACT]->sites == 1) {
        fps_spellings_add(m->names, fps_text_field(name), m->spellings->len);
        g_ptr_array_add(m->spellings, g_memdup2(&spelling, sizeof spelling));
    }
}

/* The widest group of a spelling that the sites do not tell apart. */
static struct group *group_of(const merger *m, const struct spelling *spelling, uint64_t faulty)
{
    unsigned level = fps_spellings_are_boolean(m->names) ? FPS_SPELLING_BOOLEAN : FPS_SPELLING_CASE;
    while (level > FPS_SPELLING_EXACT &&
           (spelling->groups[level] == NULL || spelling->groups[level]->splitting_sites > faulty))
        level--;
    return spelling->groups[level];
}

static size_t sites_with(const struct spelling *spelling)
{
    return spelling->groups[FPS_SPELLING_EXACT]->sites;
}

/* Sets `most_common` of the groups that stand for a name, and returns those groups. */
static GPtrArray *choose_spellings(const merger *m, uint64_t faulty)
{
    GPtrArray *groups = g_ptr_array_new();
    for (unsigned i = 0; i < m->spellings->len; i++) {
        const struct spelling *spelling = m->spellings->pdata[i];
        struct group *group = group_of(m, spelling, faulty);
        if (group->most_common == NULL)
            g_ptr_array_add(groups, group);
        if (group->most_common == NULL || sites_with(spelling) > sites_with(group->most_common))
            group->most_common = spelling;
    }
    return groups;
}

GPtrArray *fps_merge_names(const GPtrArray *lists, uint64_t faulty, size_t *all)
{
    g_auto(merger) m = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                        g_ptr_array_new_with_free_func(g_free), fps_spellings_new()};
    for (size_t site = 0; site < lists->len; site++)
        for (size_t i = 0; i < json_array_size(lists->pdata[site]); i++)
            add_name(&m, json_string_value(json_array_get(lists->pdata[site], i)), site);
    g_autoptr(GPtrArray) groups = choose_spellings(&m, faulty);
    GPtrArray *names = g_ptr_array_new();
    for (unsigned i = 0; i < groups->len; i++) {
        const struct group *group = groups->pdata[i];
        if (group->sites > faulty)
            g_ptr_array_add(names, (char *)group->most_common->name);
    }
    if (all != NULL)
        *all = groups->len;
    return names;
}
