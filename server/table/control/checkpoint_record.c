#include "server/table/control/checkpoint_record.h"

#define MARKER "\xc1\x66psrec\xc1" /* 0xc1 starts no msgpack value */

/* Precedes the body. Numbers are little-endian, as in all our formats.
 * ctl/commands/backup/chain.c knows its size. */
struct frame {
    char marker[sizeof MARKER - 1];
    uint8_t checksum[crypto_onetimeauth_BYTES]; /* of the rest, and the body */
    uint32_t shard, size_bytes;
};

/* Poly1305 under a fixed key, which is several times as fast as a digest. */
static struct frame frame_of(struct fps_checkpoint_record record)
{
    static const uint8_t key[crypto_onetimeauth_KEYBYTES + 1] = "the checksum of a flexps record.";
    struct frame frame = {.shard = record.shard, .size_bytes = (uint32_t)fps_size_of(record.body)};
    memcpy(frame.marker, MARKER, sizeof frame.marker);
    crypto_onetimeauth_state state;
    crypto_onetimeauth_init(&state, key);
    crypto_onetimeauth_update(&state, (const uint8_t *)&frame + offsetof(struct frame, shard),
                              sizeof frame - offsetof(struct frame, shard));
    crypto_onetimeauth_update(&state, fps_data_of(record.body), frame.size_bytes);
    crypto_onetimeauth_final(&state, frame.checksum);
    return frame;
}

bool fps_checkpoint_record_write(struct fps_checkpoint_record record, struct fps_byte_sink sink,
                                 GError **error)
{
    struct frame frame = frame_of(record);
    g_autoptr(GBytes) bytes = g_bytes_new(&frame, sizeof frame);
    return sink.append(sink.self, bytes, error) && sink.append(sink.self, record.body, error);
}

bool fps_checkpoint_record_read(GBytes *file, size_t *offset, struct fps_checkpoint_record *record,
                                GError **error)
{
    struct frame frame;
    const char *data = fps_data_of(file);
    size_t left_bytes = fps_size_of(file) - *offset;
    if (data == NULL || left_bytes < sizeof frame)
        return fps_fail(error, FPS_STALE, "it ends within a record");
    memcpy(&frame, data + *offset, sizeof frame);
    if (frame.size_bytes > left_bytes - sizeof frame)
        return fps_fail(error, FPS_STALE, "it ends within a record");
    /* The file is mapped, so only a copy stays as it was checked. */
    *record = (struct fps_checkpoint_record){
        frame.shard, g_bytes_new(data + *offset + sizeof frame, frame.size_bytes)};
    struct frame expected = frame_of(*record);
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION /* or no mutation would reach the decoder */
    memcpy(expected.checksum, frame.checksum, sizeof frame.checksum);
#endif
    if (memcmp(&expected, &frame, sizeof frame) != 0) {
        g_clear_pointer(&record->body, g_bytes_unref);
        return fps_fail(error, FPS_STALE, "a record is damaged");
    }
    *offset += sizeof frame + frame.size_bytes;
    return true;
}

bool fps_checkpoint_record_find(GBytes *file, size_t *offset, struct fps_checkpoint_record *record)
{
    const char *data = fps_data_of(file), *at = NULL;
    while (data != NULL && (at = memmem(data + *offset, fps_size_of(file) - *offset, MARKER,
                                        sizeof MARKER - 1)) != NULL) {
        *offset = (size_t)(at - data);
        if (fps_checkpoint_record_read(file, offset, record, NULL))
            return true;
        *offset = (size_t)(at - data) + 1;
    }
    return false;
}
