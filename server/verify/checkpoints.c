/* Verifying and repairing checkpoints. */
#include "common/base/clock.h"
#include "server/table/clients/table_names.h"
#include "server/table/clients/table_service.h"
#include "server/table/control/checkpoint_damage.h"
#include "server/table/control/table_run.h"
#include "server/verify/verify.h"

#include <sys/stat.h>

enum {
    REWRITE_SECONDS = 60, /* that a repair waits for a new checkpoint */
    LOOK_AGAIN_MS = 10,
};

/* A job or a named table. */
struct owner {
    const char *job, *table; /* an id or a key; one is NULL */
    const char *folder;
};

struct verdict {
    struct timespec changed;
    char *problem; /* NULL if the file was intact */
};

static void free_verdict(void *verdict)
{
    g_free(((struct verdict *)verdict)->problem);
    g_free(verdict);
}

GHashTable *fps_verdicts_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_verdict);
}

static char *problem_of(struct fps_verification *pass, const char *path)
{
    struct stat info;
    if (pass->verdicts == NULL || stat(path, &info) != 0)
        return fps_verify_file(pass, path);
    struct verdict *verdict = g_hash_table_lookup(pass->verdicts, path);
    if (verdict == NULL || verdict->changed.tv_sec != info.st_ctim.tv_sec ||
        verdict->changed.tv_nsec != info.st_ctim.tv_nsec) {
        verdict = g_new(struct verdict, 1);
        *verdict = (struct verdict){info.st_ctim, fps_verify_file(pass, path)};
        g_hash_table_insert(pass->verdicts, g_strdup(path), verdict);
    }
    return g_strdup(verdict->problem);
}

static GPtrArray *find_problems(struct fps_verification *pass, const char *folder)
{
    GPtrArray *problems = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) paths = fps_checkpoint_store_paths(folder);
    for (guint i = 0; i < paths->len; i++) {
        char *problem = problem_of(pass, paths->pdata[i]);
        if (problem != NULL)
            g_ptr_array_add(problems, problem);
    }
    /* A gap that shows only once is that of checkpoints which are being erased. */
    g_autofree char *gap = problems->len == 0 ? fps_checkpoint_store_find_gap(folder) : NULL;
    if (gap != NULL)
        g_usleep(FPS_US_PER_MS * 10 * LOOK_AGAIN_MS);
    g_autofree char *again = gap != NULL ? fps_checkpoint_store_find_gap(folder) : NULL;
    if (again != NULL && strcmp(gap, again) == 0)
        g_ptr_array_add(problems, g_strconcat("the checkpoint before ", gap, " is missing", NULL));
    return problems;
}

/* False if the owner has no run. */
static bool rewrite(struct fps_verification *pass, struct owner owner)
{
    g_autoptr(fps_table_run) run =
        fps_server_registry_find_run(pass->server->servers, owner.job, owner.table);
    if (run == NULL)
        return false;
    run->needs_base = true;
    int64_t until_us = g_get_monotonic_time() + REWRITE_SECONDS * FPS_US_PER_SECOND;
    while (pass->repair && run->needs_base && !run->has_ended &&
           g_get_monotonic_time() < until_us && pass->pace.goes_on(pass->pace.self))
        g_usleep(LOOK_AGAIN_MS * FPS_US_PER_MS);
    return true;
}

static bool is_sound(struct fps_verification *pass, const char *folder)
{
    g_autoptr(GPtrArray) problems = find_problems(pass, folder);
    return problems->len == 0;
}

/* Returns what it has done, or else what will happen. */
static char *mend(struct fps_verification *pass, struct owner owner, bool *has_lost)
{
    if (rewrite(pass, owner))
        return g_strdup(pass->repair ? "it is written anew from memory"
                                     : "it will be written anew from memory");
    if (owner.job != NULL && pass->repair) {
        g_autoptr(GError) ignored = NULL;
        g_auto(fps_found_checkpoint) found = {0};
        fps_checkpoint_store_find(owner.folder, true, &found, &ignored);
        fps_checkpoint_store_set_aside(owner.folder);
    }
    if (owner.job != NULL)
        return g_strdup("the job goes on from the newest checkpoint that is intact");
    g_autofree char *losses = NULL;
    if (!pass->repair || pass->server->table_service == NULL ||
        !fps_table_service_load(pass->server->table_service, owner.table, &losses))
        return g_strdup("the table will open with what is intact");
    if (!is_sound(pass, owner.folder))
        rewrite(pass, owner);
    *has_lost = losses != NULL;
    return losses != NULL
               ? g_strconcat("the table now has older values, or none, for ", losses, NULL)
               : g_strdup("the table has lost nothing");
}

static void verify_format_1(struct fps_verification *pass, const char *folder)
{
    g_autofree char *blobs = g_build_filename(folder, "blobs", NULL);
    g_autoptr(GError) error = NULL;
    g_auto(fps_checkpoint_head) head = {0};
    if (!fps_format_1_read_record(folder, &head.table, &error) &&
        fps_error_status(error) != FPS_NOT_FOUND)
        fps_verify_report(pass, false, "%s", error->message);
    fps_verify_blobs(pass, blobs, false);
}

static void verify_folder(struct fps_verification *pass, struct owner owner)
{
    g_autoptr(GPtrArray) problems = find_problems(pass, owner.folder);
    bool has_lost = false;
    g_autofree char *outcome = problems->len > 0 ? mend(pass, owner, &has_lost) : NULL;
    bool repaired = outcome != NULL && pass->repair && !has_lost && is_sound(pass, owner.folder);
    g_autofree char *name =
        owner.job != NULL ? g_strdup(owner.job) : fps_table_reference(owner.table, FPS_ADMIN);
    for (guint i = 0; i < problems->len; i++)
        fps_verify_report(pass, repaired, "%s %s: %s; %s", owner.job != NULL ? "job" : "table",
                          name, (const char *)problems->pdata[i], outcome);
    g_ptr_array_unref(fps_verify_list(pass, owner.folder));
    if (owner.table != NULL && pass->verdicts == NULL)
        verify_format_1(pass, owner.folder);
}

static gboolean is_gone(void *path, G_GNUC_UNUSED void *verdict, G_GNUC_UNUSED void *data)
{
    return !g_file_test(path, G_FILE_TEST_EXISTS);
}

void fps_verify_checkpoints(struct fps_verification *pass)
{
    for (int of_tables = 0; of_tables <= 1; of_tables++) {
        g_autofree char *parent = g_build_filename(pass->server->config->state_dir,
                                                   of_tables ? "tables" : "checkpoints", NULL);
        g_autoptr(GPtrArray) names = fps_verify_list(pass, parent);
        for (guint i = 0; i < names->len && pass->pace.goes_on(pass->pace.self); i++) {
            const char *name = names->pdata[i];
            g_autofree char *folder = g_build_filename(parent, name, NULL);
            verify_folder(pass,
                          (struct owner){of_tables ? NULL : name, of_tables ? name : NULL, folder});
        }
    }
    if (pass->verdicts != NULL)
        g_hash_table_foreach_remove(pass->verdicts, is_gone, NULL);
}
