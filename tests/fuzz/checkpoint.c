/* Fuzzes the checkpoint loader. An input is a checkpoint, in any format, after a byte that says
 * which small run it is of. */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/small_run.h"

/* Restores onto `servers` servers, and writes a checkpoint of them. NULL if the input is
 * refused. */
static GBytes *rewrite(enum small_run_kind kind, GBytes *checkpoint, size_t servers)
{
    g_autoptr(small_run) run = small_run_new(kind, servers);
    g_autoptr(GError) error = NULL;
    bool restored = fps_checkpoint_load(checkpoint, &run->client, &error);
    if (!fuzz_check_result(restored, error))
        return NULL;
    g_auto(fps_checkpoint_head) head = {0};
    fps_table_snapshot snapshot = {0};
    GByteArray *out = g_byte_array_new();
    bool ok = fps_checkpoint_read_head(checkpoint, &head, &error) &&
              fps_table_client_snapshot(&run->client, (struct fps_snapshot_request){0}, &snapshot,
                                        &error) &&
              fps_checkpoint_write(&head, &run->client, &snapshot, small_run_sink(out), &error);
    fps_table_client_release(&run->client, &snapshot);
    g_assert_no_error(error);
    g_assert(ok);
    return g_byte_array_free_to_bytes(out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    if (size_bytes == 0)
        return 0;
    enum small_run_kind kind = data[0] % SMALL_RUN_KINDS;
    g_autoptr(GBytes) checkpoint = g_bytes_new_static(data + 1, size_bytes - 1);
    g_autoptr(GBytes) of_one = rewrite(kind, checkpoint, 1);
    g_autoptr(GBytes) of_several = rewrite(kind, checkpoint, SMALL_RUN_MAX_SERVERS);
    g_assert((of_one == NULL) == (of_several == NULL));
    if (of_one == NULL)
        return 0;
    /* Shards are written server by server, so only the files of one server can be compared. */
    g_autoptr(GBytes) gathered = rewrite(kind, of_several, 1);
    g_assert(gathered != NULL && g_bytes_equal(of_one, gathered));
    return 0;
}
