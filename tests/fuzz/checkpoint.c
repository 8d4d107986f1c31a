/* Fuzzes the checkpoint loader. An input is a checkpoint of the small run. */
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/small_run.h"

/* Restores onto `servers` servers, and writes a checkpoint of them. NULL if the input is
 * refused. */
static GBytes *rewrite(GBytes *checkpoint, size_t servers)
{
    g_autoptr(small_run) run = small_run_new(servers);
    g_autoptr(GError) error = NULL;
    bool restored = fps_checkpoint_restore(checkpoint, &run->shard_client, &error);
    if (!fuzz_check_result(restored, error))
        return NULL;
    g_auto(fps_checkpoint_head) head = {0};
    GByteArray *out = g_byte_array_new();
    bool ok = fps_checkpoint_read_head(checkpoint, &head, &error) &&
              fps_shard_client_broadcast(&run->shard_client, FPS_SHARD_SNAPSHOT,
                                         head.meta.driver.rounds, &error) &&
              fps_checkpoint_write(&head, &run->shard_client, small_run_sink(out), &error);
    g_assert_no_error(error);
    g_assert(ok);
    return g_byte_array_free_to_bytes(out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size_bytes)
{
    g_autoptr(GBytes) checkpoint = g_bytes_new_static(data, size_bytes);
    g_autoptr(GBytes) of_one = rewrite(checkpoint, 1);
    g_autoptr(GBytes) of_several = rewrite(checkpoint, SMALL_RUN_MAX_SERVERS);
    g_assert((of_one == NULL) == (of_several == NULL));
    if (of_one == NULL)
        return 0;
    /* States are written server by server, so only those of one server can be compared. */
    g_autoptr(GBytes) gathered = rewrite(of_several, 1);
    g_assert(gathered != NULL && g_bytes_equal(of_one, gathered));
    return 0;
}
