#include "tests/support/system/client.h"

#include "common/base/random.h"
#include "tests/support/system/jobs.h"

void client_fail(const char *call, const char *file, int line)
{
    ck_abort_msg("%s:%d: %s: %s", file, line, call, flexps_error());
}

struct cluster client_cluster(unsigned servers, const char *settings)
{
    struct cluster cluster = cluster_new(settings);
    cluster_start_server(&cluster);
    for (; servers > 1; servers--)
        cluster_start_shard_server(&cluster);
    return cluster;
}

flexps_table *client_create(const struct cluster *cluster, const char *name,
                            struct flexps_spec spec)
{
    g_autoptr(flexps) connection = NULL;
    flexps_table *table = NULL;
    MUST(flexps_connect(&(struct flexps_options){.server = cluster->url}, &connection));
    MUST(flexps_create(connection, name, &spec, &table));
    return table;
}

flexps_table *client_open(struct flexps_options options, const char *name)
{
    g_autoptr(flexps) connection = NULL;
    flexps_table *table = NULL;
    MUST(flexps_connect(&options, &connection));
    MUST(flexps_open(connection, name, &table));
    return table;
}

struct flexps_rows *client_rows(const flexps_table *table, struct flexps_rows *rows)
{
    rows->width = flexps_spec_of(table)->width;
    rows->type = flexps_spec_of(table)->type;
    return rows;
}

float client_get(flexps_table *table, uint64_t key)
{
    float value = NAN;
    MUST(flexps_pull(table, KEYS(table, &key, 1), &value, NULL));
    return value;
}

flexps_status client_add(flexps_table *table, uint64_t key, float value)
{
    return flexps_push(table, KEYS(table, &key, 1), &value, NULL);
}

uint64_t *client_keys(size_t count)
{
    uint64_t *keys = g_new(uint64_t, count);
    for (size_t i = 0; i < count; i++)
        keys[i] = i == 1 ? UINT64_MAX : i * UINT64_C(0x9e3779b97f4a7c15);
    return keys;
}

json_t *client_table_status(const struct cluster *cluster, const char *name)
{
    return system_json_find(ctl_json(cluster, "tables"), "name", name);
}

GMappedFile *client_newest_checkpoint(const struct cluster *cluster, const char *name)
{
    g_auto(GStrv) paths = folder_paths(test_format("%s/tables/%s@admin", cluster->state_dir, name));
    guint count = g_strv_length(paths);
    while (!g_ascii_isdigit(strrchr(paths[count - 1], '/')[1])) /* it is still being written */
        count--;
    return g_mapped_file_new(paths[count - 1], FALSE, NULL);
}

/* A delta names its parent at the start of its head. */
static bool ends_with_a_base(const struct cluster *cluster, const char *name)
{
    g_autoptr(GMappedFile) file = client_newest_checkpoint(cluster, name);
    return file != NULL &&
           memmem(g_mapped_file_get_contents(file), 64, "parent", strlen("parent")) == NULL;
}

void client_await_base(const struct cluster *cluster, const char *name)
{
    AWAIT(ends_with_a_base(cluster, name));
}

void client_join_all(flexps_table *const *tables, size_t count)
{
    g_autoptr(GPtrArray) tickets = g_ptr_array_new();
    g_ptr_array_set_size(tickets, (int)count);
    for (size_t rank = 0; rank < count; rank++)
        MUST(flexps_join(tables[rank], rank, count, (flexps_ticket **)&tickets->pdata[rank]));
    for (size_t rank = 0; rank < count; rank++)
        MUST(flexps_wait(tickets->pdata[rank]));
}
