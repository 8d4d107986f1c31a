#include "tests/fuzz/compress.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>

static la_ssize_t collect(G_GNUC_UNUSED struct archive *archive, void *out, const void *data,
                          size_t size_bytes)
{
    g_byte_array_append(out, data, (guint)size_bytes);
    return (la_ssize_t)size_bytes;
}

GBytes *fuzz_compress(GBytes *plain, const char *filter)
{
    GByteArray *out = g_byte_array_new();
    struct archive *archive = archive_write_new();
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_filetype(entry, AE_IFREG);
    size_t size_bytes = 0;
    const void *data = g_bytes_get_data(plain, &size_bytes);
    /* With gzip's timestamp, the result would differ from run to run. */
    const char *options = strcmp(filter, "gzip") == 0 ? "!timestamp" : "";
    if (archive_write_add_filter_by_name(archive, filter) != ARCHIVE_OK ||
        archive_write_set_options(archive, options) != ARCHIVE_OK ||
        archive_write_set_format_raw(archive) != ARCHIVE_OK ||
        archive_write_set_bytes_per_block(archive, 0) != ARCHIVE_OK ||
        archive_write_open(archive, out, NULL, collect, NULL) != ARCHIVE_OK ||
        archive_write_header(archive, entry) != ARCHIVE_OK ||
        archive_write_data(archive, data, size_bytes) < 0 ||
        archive_write_close(archive) != ARCHIVE_OK)
        g_error("cannot compress with %s: %s", filter, archive_error_string(archive));
    archive_entry_free(entry);
    archive_write_free(archive);
    return g_byte_array_free_to_bytes(out);
}
