/* What each sender has pushed. Senders do not say when they are done, so the receipts of those that
 * have been silent longest make room for new ones. */
#include "server/table/named/portion_private.h"

struct tab {
    struct fps_push_name last;
    FPS_LIST(uint8_t) parts;
    uint64_t taken;
};

static void free_tab(void *tab)
{
    fps_list_clear(((struct tab *)tab)->parts);
    g_free(tab);
}

void fps_receipts_open(fps_portion *portion)
{
    portion->senders = g_hash_table_new(g_int64_hash, g_int64_equal);
}

void fps_receipts_close(fps_portion *portion)
{
    g_hash_table_unref(portion->senders);
    g_queue_clear_full(&portion->receipts, free_tab);
}

static struct tab *tab_of(fps_portion *portion, uint64_t sender)
{
    GList *link = g_hash_table_lookup(portion->senders, &sender);
    if (link != NULL) {
        g_queue_unlink(&portion->receipts, link);
        g_queue_push_head_link(&portion->receipts, link);
        return link->data;
    }
    if (portion->receipts.length == FPS_MAX_RECEIPTS) {
        struct tab *oldest = g_queue_pop_tail(&portion->receipts);
        g_hash_table_remove(portion->senders, &oldest->last.sender);
        free_tab(oldest);
    }
    struct tab *tab = g_new0(struct tab, 1);
    tab->last.sender = sender;
    g_queue_push_head(&portion->receipts, tab);
    g_hash_table_insert(portion->senders, &tab->last.sender, portion->receipts.head);
    return tab;
}

bool fps_receipts_cover(fps_portion *portion, struct fps_push_name name, uint64_t part)
{
    const struct tab *tab = tab_of(portion, name.sender);
    return name.sequence <= tab->taken || name.sequence < tab->last.sequence ||
           (name.sequence == tab->last.sequence && part / 8 < tab->parts.count &&
            tab->parts.at[part / 8] >> part % 8 & 1);
}

void fps_receipts_note(fps_portion *portion, struct fps_push_name name, uint64_t part)
{
    struct tab *tab = tab_of(portion, name.sender);
    if (tab->last.sequence != name.sequence)
        fps_list_clear(tab->parts);
    tab->last = name;
    while (tab->parts.count <= part / 8)
        (void)fps_list_add(tab->parts);
    tab->parts.at[part / 8] |= (uint8_t)(1 << part % 8);
}

bool fps_receipts_note_taken(fps_portion *portion, struct fps_push_name name)
{
    struct tab *tab = tab_of(portion, name.sender);
    bool is_new = name.sequence > tab->taken;
    tab->taken = MAX(tab->taken, name.sequence);
    return is_new;
}

void fps_receipts_list(const fps_portion *portion, struct fps_portion_snapshot *view)
{
    for (const GList *link = portion->receipts.head; link != NULL; link = link->next) {
        const struct tab *tab = link->data;
        *fps_list_add(view->receipts) =
            (struct fps_receipt){portion->run,
                                 portion->set.server,
                                 tab->last.sender,
                                 tab->last.sequence,
                                 g_bytes_new(tab->parts.at, tab->parts.count),
                                 tab->taken};
    }
}
