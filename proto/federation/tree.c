#include "proto/federation/tree.h"

#include "common/base/clock.h"

#include <math.h>
#include <string.h>

#define LOG_HEADER "flexps tree 1\n"

size_t fps_tree_find(const fps_tree *tree, const struct fps_digest *id)
{
    for (size_t index = tree->nodes.count; index-- > 0;)
        if (fps_digest_equal(&tree->nodes.at[index].id, id))
            return index;
    return FPS_NO_NODE;
}

static void make_head(fps_tree *tree, size_t index)
{
    size_t count = 0;
    FPS_EACH (kept, tree->kept)
        if (*kept != index)
            tree->kept.at[count++] = *kept;
    if (count == tree->signed_job->spec.keep)
        memmove(tree->kept.at, tree->kept.at + 1, --count * sizeof *tree->kept.at);
    tree->kept.count = count;
    *fps_list_add(tree->kept) = tree->head = index;
    tree->nodes.at[index].was_head = true;
}

static void record_participation(fps_tree *tree, const fps_block *block)
{
    bool counts = block->phase == FPS_PHASE_UPDATES;
    FPS_EACH (site, tree->signed_job->spec.sites)
        tree->participation[*site].missed += counts;
    for (size_t i = 0; i < block->msgs.count; i++) {
        struct fps_participation *site = &tree->participation[block->msgs.at[i].signer];
        bool is_error = block->msgs.at[i].kind == FPS_MSG_SITE_ERROR;
        site->missed -= counts;
        site->counted += counts && !is_error;
        site->errors += counts && is_error;
        if (is_error) {
            g_free(site->last_error);
            site->last_error = fps_site_error_text(block->subjects.at[i].data);
        }
    }
}

static void add_nodes(fps_tree *tree, const fps_block *block)
{
    tree->fresh = tree->nodes.count;
    size_t updates = 0;
    FPS_EACH (msg, block->msgs)
        updates += msg->kind == FPS_MSG_ANSWER && block->phase == FPS_PHASE_UPDATES;
    FPS_EACH (node, block->nodes)
        *fps_list_add(tree->nodes) = (struct fps_tree_node){
            fps_digest_of(node, sizeof *node), *node, tree->head, updates, .change = NAN};
    if (block->phase == FPS_PHASE_PROFILE && block->nodes.count > 0) {
        make_head(tree, 0);
        fps_list_copy(tree->artifacts, block->artifacts);
    }
}

static void apply_vote(fps_tree *tree, const fps_block *block)
{
    struct fps_vote vote = fps_tree_count_vote(tree, block);
    for (size_t index = tree->fresh; index < tree->nodes.count; index++)
        tree->nodes.at[index].change = vote.changes[1 + index - tree->fresh];
    make_head(tree, vote.winner);
    struct fps_tree_round *round = fps_list_add(tree->rounds);
    *round =
        (struct fps_tree_round){vote.winner, vote.ballots,      vote.rolled_back,
                                vote.loss,   block->iterations, .unix_seconds = tree->unix_seconds};
    memcpy(round->metrics, block->metrics, sizeof round->metrics);
}

static void apply_block(fps_tree *tree, const struct fps_committed_block *committed,
                        fps_block *block)
{
    tree->unix_seconds = fmin(fmax(committed->unix_seconds, tree->unix_seconds), UINT32_MAX);
    if (block->height == 1)
        tree->began_unix_seconds = tree->unix_seconds;
    record_participation(tree, block);
    if (block->phase == FPS_PHASE_PROFILE || block->phase == FPS_PHASE_UPDATES)
        add_nodes(tree, block);
    else if (block->phase == FPS_PHASE_VOTE)
        apply_vote(tree, block);
    tree->last = fps_digest_of_bytes(committed->block);
    tree->decided_in = committed->precommits.at->round;
    fps_block_release(tree->latest);
    tree->latest = g_atomic_rc_box_acquire(block);
}

static bool verify_and_apply(fps_tree *tree, const struct fps_committed_block *committed,
                             bool is_new, GError **error)
{
    g_autoptr(fps_block) block = fps_block_parse(committed->block, error);
    if (block == NULL)
        return false;
    if (block->height <= tree->latest->height)
        return fps_fail(error, FPS_STALE, "that height has been decided");
    struct fps_digest digest = fps_digest_of_bytes(committed->block);
    if (!fps_tree_check_quorum(tree, &digest, &committed->precommits, error) ||
        !fps_tree_check_block(tree, block, error))
        return false;
    /* Re-encoding drops any padding that the sender added. */
    g_autoptr(GBytes) plain =
        is_new ? fps_wire_to_bytes(&fps_committed_block_schema, committed) : NULL;
    if (is_new && !fps_wal_append(tree->log, plain, error))
        return false;
    apply_block(tree, committed, block);
    return true;
}

static bool decode_and_apply(fps_tree *tree, GBytes *bytes, bool is_new, GError **error)
{
    struct fps_committed_block committed = {0};
    bool ok = fps_wire_decode(&fps_committed_block_schema, bytes, NULL, &committed, error);
    if (is_new) /* nobody has signed its time */
        committed.unix_seconds = fmin(committed.unix_seconds, fps_seconds(g_get_real_time()));
    ok = ok && verify_and_apply(tree, &committed, is_new, error);
    fps_wire_clear(&fps_committed_block_schema, &committed);
    return ok ||
           fps_fail_within(error, "decision %" G_GUINT64_FORMAT ": ", tree->latest->height + 1);
}

bool fps_tree_append(fps_tree *tree, GBytes *committed, GError **error)
{
    if (!decode_and_apply(tree, committed, true, error))
        return false;
    fps_tree_prune(tree);
    return true;
}

GBytes *fps_tree_committed_block(const fps_tree *tree, uint64_t height, GError **error)
{
    return fps_wal_read(tree->log, height, error);
}

static bool replay(fps_tree *tree, GError **error)
{
    if (fps_wal_count(tree->log) == 0)
        return fps_fail(error, FPS_NOT_FOUND, "it has no signed job");
    g_autoptr(GBytes) signed_job = fps_wal_read(tree->log, 0, error);
    if (signed_job == NULL || (tree->signed_job = fps_signed_job_open(signed_job, error)) == NULL)
        return false;
    tree->last = tree->signed_job->digest;
    tree->participation = g_new0(struct fps_participation, tree->signed_job->members.all.count);
    for (size_t height = 1; height < fps_wal_count(tree->log); height++) {
        g_autoptr(GBytes) committed = fps_tree_committed_block(tree, height, error);
        if (committed == NULL || !decode_and_apply(tree, committed, false, error))
            return fps_error_recode(error, FPS_INVALID);
    }
    return true;
}

static fps_tree *new_tree(const char *folder)
{
    fps_tree *tree = g_new0(fps_tree, 1);
    tree->latest = g_atomic_rc_box_new0(fps_block);
    for (size_t i = 0; i < FPS_BLOCK_METRICS; i++)
        tree->latest->metrics[i] = NAN;
    tree->head = FPS_NO_NODE;
    tree->folder = g_strdup(folder);
    tree->blobs =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    return tree;
}

static bool make_folder(const char *folder, enum fps_durability durability, GError **error)
{
    if (g_mkdir_with_parents(folder, 0700) != 0)
        return fps_fail_errno(error, FPS_FAILED, "cannot make %s", folder);
    return durability != FPS_SYNCED || fps_sync_parent_dir(folder, error);
}

fps_tree *fps_tree_open(const char *folder, GBytes *signed_job, enum fps_durability durability,
                        GError **error)
{
    g_autoptr(fps_tree) tree = new_tree(folder);
    g_autofree char *path = folder != NULL ? g_build_filename(folder, FPS_TREE_LOG, NULL) : NULL;
    tree->durability = durability;
    tree->is_writable = true;
    if ((folder != NULL && !make_folder(folder, durability, error)) ||
        (tree->log = fps_wal_open(path, LOG_HEADER, durability, error)) == NULL ||
        (signed_job != NULL && fps_wal_count(tree->log) == 0 &&
         !fps_wal_append(tree->log, signed_job, error)))
        return NULL;
    if (replay(tree, error))
        return g_steal_pointer(&tree);
    if (path != NULL)
        g_prefix_error(error, "%s: ", path);
    return NULL;
}

fps_tree *fps_tree_open_readonly(const char *folder, GError **error)
{
    g_autoptr(fps_tree) tree = new_tree(folder);
    g_autofree char *path = g_build_filename(folder, FPS_TREE_LOG, NULL);
    if ((tree->log = fps_wal_open_readonly(path, LOG_HEADER, error)) == NULL)
        return NULL;
    if (replay(tree, error))
        return g_steal_pointer(&tree);
    g_prefix_error(error, "%s: ", path);
    return NULL;
}

bool fps_tree_copy(const fps_tree *tree, const char *folder, GError **error)
{
    g_autofree char *path = g_build_filename(folder, FPS_TREE_LOG, NULL);
    g_autoptr(fps_wal) copy = fps_wal_open(path, LOG_HEADER, FPS_UNSYNCED, error);
    bool ok = copy != NULL;
    for (size_t i = 0; ok && i < fps_wal_count(tree->log); i++) {
        g_autoptr(GBytes) record = fps_wal_read(tree->log, i, error);
        ok = record != NULL && fps_wal_append(copy, record, error);
    }
    return ok && fps_tree_copy_blobs(tree, folder, error);
}

void fps_tree_free(fps_tree *tree)
{
    for (size_t i = 0; tree->participation != NULL && i < tree->signed_job->members.all.count; i++)
        g_free(tree->participation[i].last_error);
    g_free(tree->participation);
    g_clear_pointer(&tree->signed_job, fps_signed_job_free);
    g_clear_pointer(&tree->log, fps_wal_close);
    fps_block_release(tree->latest);
    fps_list_clear(tree->artifacts);
    fps_list_clear(tree->nodes);
    fps_list_clear(tree->kept);
    fps_list_clear(tree->rounds);
    g_hash_table_unref(tree->blobs);
    g_free(tree->folder);
    g_free(tree);
}
