/* Reading a bundle. Its members are first copied as they are, under names that we have checked, and
 * nothing is parsed or inflated until all agree with their checksums. */
#include "ctl/archive/bundle.h"

#include "common/input/source/decompressor.h"
#include "common/os/file.h"
#include "common/os/memory/spill_buffer.h"
#include "ctl/archive/input_extract.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    BLOCK_BYTES = 1 << 20,
    MAX_TEXT_BYTES = 64 << 20,
    MAX_MEMBERS = FPS_INPUT_KINDS * (FPS_MAX_ARCHIVED_FILES + 2),
};

static const char *const text_members[] = {FPS_BUNDLE_FORMAT_FILE, FPS_BUNDLE_JOB,
                                           FPS_BUNDLE_SUMMARY, FPS_BUNDLE_CHECKSUMS, NULL};

struct unpacker {
    fps_tmpdir *packed;
    GHashTable *digests; /* in hexadecimal, by member */
    char *block;
    uint64_t bundle_bytes, member_bytes;
};

/* The bundle's tar stream. */
struct tar_input {
    fps_decompressor *decompressor;
    GError *error;
    char block[64 << 10];
};

static bool is_input_file(const char *name)
{
    g_auto(GStrv) parts = g_strsplit(name, "/", 2);
    if (g_strv_length(parts) != 2 || !g_str_has_suffix(parts[1], FPS_BUNDLE_COMPRESSED_SUFFIX))
        return false;
    parts[1][strlen(parts[1]) - strlen(FPS_BUNDLE_COMPRESSED_SUFFIX)] = '\0';
    return g_strv_contains(fps_input_kind_keys, parts[0]) &&
           fps_input_archive_name_is_valid(parts[1]);
}

static bool fail_damaged(struct archive *archive, GError **error)
{
    const char *cause = archive_error_string(archive);
    return fps_fail(error, FPS_INVALID, "it is damaged: %s",
                    cause != NULL ? cause : "it ends too soon");
}

static bool copy_member(struct unpacker *unpacker, struct archive *archive, const char *name,
                        int fd, GError **error)
{
    struct fps_hasher hasher;
    fps_hasher_start(&hasher);
    la_ssize_t got = 0;
    for (uint64_t at = 0; (got = archive_read_data(archive, unpacker->block, BLOCK_BYTES)) > 0;
         at += (size_t)got) {
        fps_hasher_add(&hasher, unpacker->block, (size_t)got);
        if (!fps_file_write(fd, unpacker->block, (size_t)got, at))
            return fps_fail_errno(error, FPS_FAILED, "cannot write a temporary file");
    }
    struct fps_digest digest = fps_hasher_finish(&hasher);
    struct fps_digest_text text = fps_digest_text(&digest);
    g_hash_table_insert(unpacker->digests, g_strdup(name), g_strdup(text.hex));
    return got == 0 || fail_damaged(archive, error);
}

static char *read_text(const struct unpacker *unpacker, const char *name)
{
    g_autofree char *path = fps_tmpdir_path(unpacker->packed, name);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

/* The format file is a bundle's first member, since a later format may have members that we would
 * refuse. */
static bool check_format(const struct unpacker *unpacker, GError **error)
{
    g_autofree char *text = read_text(unpacker, FPS_BUNDLE_FORMAT_FILE);
    uint64_t format = g_ascii_strtoull(text, NULL, 10);
    return format <= FPS_BUNDLE_FORMAT || fps_fail(error, FPS_INVALID,
                                                   "it has format %" G_GUINT64_FORMAT
                                                   ", which this flexps cannot read; upgrade it",
                                                   format);
}

static bool unpack_member(struct unpacker *unpacker, struct archive *archive,
                          struct archive_entry *entry, GError **error)
{
    const char *path = archive_entry_pathname(entry) != NULL ? archive_entry_pathname(entry) : "";
    const char *inner = g_str_has_prefix(path, "./") ? path + 2 : path;
    const char *name =
        g_str_has_prefix(inner, FPS_BUNDLE_ROOT) ? inner + strlen(FPS_BUNDLE_ROOT) : "";
    uint64_t size_bytes = (uint64_t)archive_entry_size(entry);
    if (*path == '/' || g_regex_match_simple("(^|/)\\.\\.(/|$)", path, G_REGEX_RAW, 0))
        return fps_fail(error, FPS_INVALID, "the path \"%.200s\" leads out of it", path);
    if (archive_entry_filetype(entry) == AE_IFDIR)
        return true; /* tar adds these when someone packs a bundle again */
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) != NULL)
        return fps_fail(error, FPS_INVALID,
                        "\"%.200s\" is a link or a device, which no bundle holds", path);
    if (!g_strv_contains(text_members, name) && !is_input_file(name))
        return fps_fail(error, FPS_INVALID,
                        "\"%.200s\" is no part of a bundle from flexpsctl export", path);
    if (g_hash_table_contains(unpacker->digests, name) ||
        (g_strv_contains(text_members, name) && size_bytes > MAX_TEXT_BYTES))
        return fps_fail(error, FPS_INVALID, "it is damaged: %s is repeated or too large", name);
    unpacker->member_bytes += size_bytes; /* a sparse member has more than the tar stream gives */
    int fd = fps_expansion_check_whole(unpacker->bundle_bytes, unpacker->member_bytes, error) &&
                     fps_input_extractor_check_space(unpacker->packed, size_bytes, error)
                 ? fps_tmpdir_create(unpacker->packed, name, error)
                 : -1;
    if (fd < 0)
        return false;
    bool ok = copy_member(unpacker, archive, name, fd, error);
    close(fd);
    return ok && (strcmp(name, FPS_BUNDLE_FORMAT_FILE) != 0 || check_format(unpacker, error));
}

static bool unpack_members(struct unpacker *unpacker, struct archive *archive, GError **error)
{
    for (size_t count = 0; count < MAX_MEMBERS; count++) {
        struct archive_entry *entry = NULL;
        int result = archive_read_next_header(archive, &entry);
        if (result != ARCHIVE_OK)
            return result == ARCHIVE_EOF || fail_damaged(archive, error);
        if (!unpack_member(unpacker, archive, entry, error))
            return false;
    }
    return fps_fail(error, FPS_INVALID, "it has more than %d members", MAX_MEMBERS);
}

static la_ssize_t read_tar(G_GNUC_UNUSED struct archive *archive, void *context, const void **data)
{
    struct tar_input *input = context;
    size_t got = 0;
    *data = input->block;
    return input->error == NULL && fps_decompressor_read(input->decompressor, input->block,
                                                         sizeof input->block, &got, &input->error)
               ? (la_ssize_t)got
               : ARCHIVE_FATAL;
}

static bool unpack_tar(struct unpacker *unpacker, struct tar_input *input, GError **error)
{
    struct archive *archive = archive_read_new();
    archive_read_support_format_tar(archive);
    bool ok =
        (archive_read_open(archive, input, NULL, read_tar, NULL) == ARCHIVE_OK ||
         fps_fail(
             error, FPS_INVALID,
             "not a bundle from flexpsctl export (%s); give a run by its id if a file has its name",
             archive_error_string(archive))) &&
        unpack_members(unpacker, archive, error);
    archive_read_free(archive);
    return ok;
}

/* The checksum of a compressed bundle lies past the end of its tar stream. Errors name the file. */
static bool unpack_file(struct unpacker *unpacker, const struct fps_source_file *file,
                        GError **error)
{
    g_autoptr(fps_decompressor) decompressor = fps_decompressor_open(file, error);
    if (decompressor == NULL)
        return false;
    g_autofree struct tar_input *input = g_new0(struct tar_input, 1);
    input->decompressor = decompressor;
    unpacker->bundle_bytes = file->size_bytes;
    if (unpack_tar(unpacker, input, error) && input->error == NULL)
        return fps_decompressor_check_rest(decompressor, error);
    if (input->error == NULL)
        return fps_fail_within(error, "%s: ", file->name);
    g_clear_error(error);
    g_propagate_error(error, input->error);
    return false;
}

static bool unpack(struct unpacker *unpacker, const char *path, GError **error)
{
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return fps_fail(error, FPS_INVALID, "%s: a folder, and not a bundle from flexpsctl export",
                        path);
    struct fps_input input = {.path = (char *[]){(char *)path, NULL}};
    struct fps_resources resources = {1, .spill_dir = fps_spill_dir()};
    g_autoptr(fps_source) source = fps_source_open(&input, &resources, error);
    if (source == NULL)
        return false;
    bool ok = unpack_file(unpacker, fps_source_file_at(source, 0), error);
    fps_source_blame_damage(source, error);
    return ok;
}

static bool verify(const struct unpacker *unpacker, GError **error)
{
    for (const char *const *name = text_members; *name != NULL; name++)
        if (!g_hash_table_contains(unpacker->digests, *name))
            return fps_fail(error, FPS_INVALID, "it is damaged or cut short: %s is missing", *name);
    g_autofree char *text = read_text(unpacker, FPS_BUNDLE_CHECKSUMS);
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    char *rest = NULL;
    for (char *line = strtok_r(text, "\n", &rest); line != NULL;
         line = strtok_r(NULL, "\n", &rest)) {
        char *separator = strstr(line, "  ");
        const char *name = separator != NULL ? separator + 2 : FPS_BUNDLE_CHECKSUMS;
        if (separator != NULL)
            *separator = '\0';
        if (g_strcmp0(g_hash_table_lookup(unpacker->digests, name), line) != 0)
            return fps_fail(error, FPS_INVALID,
                            "it is damaged: %.200s is missing or does not match its checksum",
                            name);
        g_hash_table_add(listed, (char *)name);
    }
    return g_hash_table_size(listed) + 1 == g_hash_table_size(unpacker->digests) ||
           fps_fail(error, FPS_INVALID, "it is damaged: a member has no checksum");
}

static bool read_object(const struct unpacker *unpacker, const char *name, json_t **object,
                        GError **error)
{
    g_autofree char *text = read_text(unpacker, name);
    *object = json_loads(text, JSON_REJECT_DUPLICATES, NULL);
    return json_is_object(*object) ||
           fps_fail(error, FPS_INVALID, "it is damaged: %s is not a JSON object", name);
}

static bool inflate_member(const struct unpacker *unpacker, const char *member,
                           const struct fps_input_archive_sink *sink, GError **error)
{
    g_autofree char *path = fps_tmpdir_path(unpacker->packed, member);
    g_autofree char *name =
        g_strndup(member, strlen(member) - strlen(FPS_BUNDLE_COMPRESSED_SUFFIX));
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fps_fail_errno(error, FPS_FAILED, "%s", path);
    unlink(path);
    bool ok = sink->begin(sink->self, name, 0, error);
    for (ssize_t got; ok && (got = read(fd, unpacker->block, BLOCK_BYTES)) != 0;)
        ok = got > 0 ? sink->add(sink->self, unpacker->block, (size_t)got, error)
                     : fps_fail_errno(error, FPS_FAILED, "%s", path);
    close(fd);
    return ok;
}

static bool inflate_all(const struct unpacker *unpacker, fps_tmpdir *tmpdir,
                        const fps_recorded_job *recorded, GError **error)
{
    uint64_t size_bytes = fps_recorded_job_archived_bytes(recorded);
    if (!fps_expansion_check_whole(unpacker->bundle_bytes, size_bytes, error))
        return fps_fail_within(error, "its input: ");
    g_autoptr(fps_input_extractor) extractor = fps_input_extractor_new(tmpdir, size_bytes, error);
    g_autofree const char **members =
        (const char **)g_hash_table_get_keys_as_array(unpacker->digests, NULL);
    struct fps_input_archive_sink sink = fps_input_extractor_sink(extractor);
    bool ok = extractor != NULL;
    for (const char **member = members; ok && *member != NULL; member++)
        ok = !is_input_file(*member) || inflate_member(unpacker, *member, &sink, error);
    return ok;
}

bool fps_bundle_open(const char *path, fps_tmpdir *tmpdir, fps_recorded_job *recorded,
                     GError **error)
{
    g_autofree char *folder = fps_tmpdir_path(tmpdir, NULL);
    g_autoptr(fps_tmpdir) packed = fps_tmpdir_new(folder, error);
    g_autoptr(GHashTable) digests = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *block = g_malloc(BLOCK_BYTES);
    struct unpacker unpacker = {packed, digests, .block = block};
    if (packed == NULL || !unpack(&unpacker, path, error))
        return false;
    return (verify(&unpacker, error) &&
            read_object(&unpacker, FPS_BUNDLE_JOB, &recorded->job, error) &&
            read_object(&unpacker, FPS_BUNDLE_SUMMARY, &recorded->summary, error) &&
            inflate_all(&unpacker, tmpdir, recorded, error)) ||
           fps_fail_within(error, "%s: ", path);
}
