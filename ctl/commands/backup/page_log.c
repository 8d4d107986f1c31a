/* The format is that of https://www.sqlite.org/fileformat2.html#walformat. */
#include "ctl/commands/backup/page_log.h"

#include "common/os/file.h"

#include <unistd.h>

enum {
    MAGIC = 0x377f0682 + (G_BYTE_ORDER == G_BIG_ENDIAN), /* checksums are in our byte order */
    FORMAT = 3007000,
    SALT_1 = 0x666c6578, /* tell our logs from SQLite's own */
    SALT_2 = 0x70736c67,
    MAX_PAGE_BYTES = 65536,
};

/* All fields are big-endian. */
struct header {
    uint32_t magic, format, page_bytes, sequence, salts[2], checksum[2];
};

struct frame {
    uint32_t number, pages, salts[2], checksum[2];
};

static void add_to_checksum(uint32_t checksum[2], const void *data, size_t size_bytes)
{
    for (size_t offset = 0; offset < size_bytes; offset += sizeof(uint32_t[2])) {
        uint32_t words[2];
        memcpy(words, (const char *)data + offset, sizeof words);
        checksum[0] += words[0] + checksum[1];
        checksum[1] += words[1] + checksum[0];
    }
}

static bool append(fps_file_batch *batch, const void *data, size_t size_bytes, GError **error)
{
    g_autoptr(GBytes) bytes = g_bytes_new_static(data, size_bytes);
    return fps_file_batch_append(batch, bytes, error);
}

bool fps_page_log_begin(struct fps_page_log *log, fps_file_batch *batch, uint32_t page_bytes,
                        GError **error)
{
    *log = (struct fps_page_log){.page_bytes = page_bytes};
    struct header header = {GUINT32_TO_BE(MAGIC), GUINT32_TO_BE(FORMAT), GUINT32_TO_BE(page_bytes),
                            .salts = {GUINT32_TO_BE(SALT_1), GUINT32_TO_BE(SALT_2)}};
    add_to_checksum(log->checksum, &header, offsetof(struct header, checksum));
    for (size_t i = 0; i < 2; i++)
        header.checksum[i] = GUINT32_TO_BE(log->checksum[i]);
    return append(batch, &header, sizeof header, error);
}

bool fps_page_log_add(struct fps_page_log *log, fps_file_batch *batch, uint64_t number,
                      const void *page, uint64_t pages, GError **error)
{
    struct frame frame = {GUINT32_TO_BE((uint32_t)number + 1), GUINT32_TO_BE((uint32_t)pages),
                          .salts = {GUINT32_TO_BE(SALT_1), GUINT32_TO_BE(SALT_2)}};
    add_to_checksum(log->checksum, &frame, offsetof(struct frame, salts));
    add_to_checksum(log->checksum, page, log->page_bytes);
    for (size_t i = 0; i < 2; i++)
        frame.checksum[i] = GUINT32_TO_BE(log->checksum[i]);
    return append(batch, &frame, sizeof frame, error) &&
           append(batch, page, log->page_bytes, error);
}

static bool is_ours(const struct header *header)
{
    return GUINT32_FROM_BE(header->salts[0]) == SALT_1 &&
           GUINT32_FROM_BE(header->salts[1]) == SALT_2 &&
           GUINT32_FROM_BE(header->page_bytes) <= MAX_PAGE_BYTES;
}

static bool apply_frames(const char *frames, size_t size_bytes, size_t page_bytes, int fd)
{
    struct frame frame = {0};
    size_t frame_bytes = sizeof frame + page_bytes;
    for (size_t offset = 0; offset + frame_bytes <= size_bytes; offset += frame_bytes) {
        memcpy(&frame, frames + offset, sizeof frame);
        uint64_t number = GUINT32_FROM_BE(frame.number) - 1;
        if (!fps_file_write(fd, frames + offset + sizeof frame, page_bytes, number * page_bytes))
            return false;
    }
    off_t pages = GUINT32_FROM_BE(frame.pages);
    return (pages == 0 || ftruncate(fd, pages * (off_t)page_bytes) == 0) && fdatasync(fd) == 0;
}

bool fps_page_log_apply(const char *path, int fd, bool *applied, GError **error)
{
    *applied = false;
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    struct header header = {0};
    if (file == NULL || g_mapped_file_get_length(file) < sizeof header)
        return file != NULL;
    const char *data = g_mapped_file_get_contents(file);
    memcpy(&header, data, sizeof header);
    *applied = is_ours(&header);
    return !*applied ||
           apply_frames(data + sizeof header, g_mapped_file_get_length(file) - sizeof header,
                        GUINT32_FROM_BE(header.page_bytes), fd) ||
           fps_fail_errno(error, FPS_FAILED, "cannot apply %s", path);
}
