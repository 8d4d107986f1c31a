/* Expands input.path (files, folders, globs and pipes) into a source's list of files. */
#include "common/base/text.h"
#include "common/input/source/source_file.h"
#include "common/os/file.h"
#include "common/os/memory/spill.h"

#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PIPE_BYTES = 1 << 16,
    MAX_FOLDER_DEPTH = 16,
};

#define GLOB_CHARACTERS "*?["

struct fps_source {
    const struct fps_input *input;
    const struct fps_resources *resources;
    FPS_LIST(struct fps_source_file) files;
    struct fps_digest content;
    fps_skip_log *skips;
    uint64_t skipped_before;
    struct fps_expansion *expansions; /* by file */
    _Atomic uint64_t suspect_bytes;
};

/* A pipe gives its bytes once, and they are needed twice: to fingerprint and to read. */
static bool add_pipe(fps_source *source, const char *name, int fd, GError **error)
{
    const char *folder = source->resources->spill_dir;
    struct fps_source_file *file = fps_list_add(source->files);
    *file = (struct fps_source_file){.name = g_strdup(name),
                                     .copy_fd = fps_file_open_temp(folder, error)};
    if (file->copy_fd < 0)
        return false;
    g_autofree char *buffer = g_malloc(PIPE_BYTES);
    for (ssize_t got; (got = read(fd, buffer, PIPE_BYTES)) != 0; file->size_bytes += (size_t)got) {
        if (got < 0)
            return fps_fail_errno(error, FPS_INVALID, "%s", name);
        if (!fps_spill_write(folder, file->copy_fd, buffer, (size_t)got, file->size_bytes, error))
            return fps_fail_within(error, "cannot copy %s: ", name);
    }
    return true;
}

static bool add_named_pipe(fps_source *source, const char *path, GError **error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return fps_fail_errno(error, FPS_INVALID, "%s", path);
    bool ok = add_pipe(source, path, fd, error);
    close(fd);
    return ok;
}

/* Whether this is a file that Hadoop, Spark or an editor leaves beside the data. */
static bool is_hidden(const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash != NULL ? slash + 1 : path;
    return *name == '_' || *name == '.';
}

static bool add_path(fps_source *source, const char *path, int depth, GError **error);

static bool add_folder(fps_source *source, const char *path, int depth, GError **error)
{
    if (depth == MAX_FOLDER_DEPTH)
        return fps_fail(error, FPS_INVALID, "%s: folders nest over %d deep", path, depth);
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);
    if (folder == NULL)
        return fps_error_recode(error, FPS_INVALID);
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(folder)) != NULL;)
        if (!is_hidden(name))
            g_ptr_array_add(paths, g_build_filename(path, name, NULL));
    g_ptr_array_sort(paths, fps_text_compare);
    for (unsigned i = 0; i < paths->len; i++)
        if (!add_path(source, paths->pdata[i], depth + 1, error))
            return false;
    return true;
}

static bool add_path(fps_source *source, const char *path, int depth, GError **error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return fps_fail_errno(error, FPS_INVALID, "%s", path);
    if (S_ISDIR(status.st_mode))
        return add_folder(source, path, depth, error);
    /* A pipe that nobody asked for by name may never be written to. */
    if (S_ISFIFO(status.st_mode) && depth == 0)
        return add_named_pipe(source, path, error);
    if (!S_ISREG(status.st_mode))
        return fps_fail(error, FPS_INVALID, "%s: not a file or a folder", path);
    *fps_list_add(source->files) = (struct fps_source_file){
        g_strdup(path), (uint64_t)status.st_size, -1, status.st_ino, .modified = status.st_mtim};
    return true;
}

/* How much of `path` names a folder that exists, and so is meant literally. */
static size_t literal_bytes(const char *path)
{
    size_t literal = 0;
    for (const char *slash = path; (slash = strchr(slash + 1, '/')) != NULL;) {
        g_autofree char *folder = g_strndup(path, (size_t)(slash - path));
        if (!g_file_test(folder, G_FILE_TEST_IS_DIR))
            break;
        literal = (size_t)(slash - path);
    }
    return literal;
}

static bool add_glob(fps_source *source, const char *path, size_t literal, GError **error)
{
    g_autoptr(GString) pattern = g_string_new(NULL);
    for (size_t i = 0; path[i] != '\0'; i++) {
        if (i < literal && strchr(GLOB_CHARACTERS "\\", path[i]) != NULL)
            g_string_append_c(pattern, '\\');
        g_string_append_c(pattern, path[i]);
    }
    glob_t found = {0};
    bool ok = glob(pattern->str, GLOB_NOSORT, NULL, &found) == 0 ||
              fps_fail(error, FPS_INVALID, "%s: no file matches this pattern", path);
    if (ok)
        qsort(found.gl_pathv, found.gl_pathc, sizeof *found.gl_pathv, fps_text_compare);
    for (size_t i = 0; ok && i < found.gl_pathc; i++)
        if (is_hidden(path) || !is_hidden(found.gl_pathv[i]))
            ok = add_path(source, found.gl_pathv[i], 1, error);
    globfree(&found);
    return ok;
}

static bool add_files(fps_source *source, const char *path, GError **error)
{
    if (strcmp(path, "-") == 0)
        return add_pipe(source, "stdin", STDIN_FILENO, error);
    size_t before = source->files.count;
    size_t literal = literal_bytes(path);
    bool is_glob = access(path, F_OK) != 0 && strpbrk(path + literal, GLOB_CHARACTERS) != NULL;
    if (!(is_glob ? add_glob(source, path, literal, error) : add_path(source, path, 0, error)))
        return false;
    return source->files.count > before ||
           fps_fail(error, FPS_INVALID,
                    "%s: no files to read (names that start with _ or . are skipped)", path);
}

static void add_expansions(fps_source *source)
{
    source->expansions = g_new0(struct fps_expansion, source->files.count);
    for (size_t i = 0; i < source->files.count; i++) {
        source->expansions[i].input_suspect_bytes = &source->suspect_bytes;
        source->files.at[i].expansion = &source->expansions[i];
    }
}

static fps_source *new_source(const struct fps_input *input, const struct fps_resources *resources)
{
    fps_source *source = g_new0(fps_source, 1);
    source->input = input;
    source->resources = resources;
    source->skips = fps_skip_log_new();
    return source;
}

fps_source *fps_source_open(const struct fps_input *input, const struct fps_resources *resources,
                            GError **error)
{
    fps_source *source = new_source(input, resources);
    for (char **path = input->path; *path != NULL; path++) {
        if (!add_files(source, *path, error)) {
            fps_source_free(source);
            return NULL;
        }
    }
    add_expansions(source);
    return source;
}

fps_source *fps_source_of_copy(const struct fps_input *input, const struct fps_resources *resources,
                               struct fps_source_copy copy)
{
    fps_source *source = new_source(input, resources);
    *fps_list_add(source->files) =
        (struct fps_source_file){g_strdup(input->path[0]), copy.size_bytes, .copy_fd = copy.fd};
    source->skipped_before = copy.skipped;
    add_expansions(source);
    return source;
}

void fps_source_free(fps_source *source)
{
    FPS_EACH (file, source->files) {
        g_free(file->name);
        if (file->copy_fd >= 0)
            close(file->copy_fd);
    }
    fps_list_clear(source->files);
    g_free(source->expansions);
    fps_skip_log_free(source->skips);
    g_free(source);
}

const struct fps_input *fps_source_input(const fps_source *source)
{
    return source->input;
}

const struct fps_resources *fps_source_resources(const fps_source *source)
{
    return source->resources;
}

uint64_t fps_source_skipped_before(const fps_source *source)
{
    return source->skipped_before;
}

fps_skip_log *fps_source_skips(const fps_source *source)
{
    return source->skips;
}

struct fps_digest *fps_source_content_cache(fps_source *source)
{
    return &source->content;
}

size_t fps_source_file_count(const fps_source *source)
{
    return source->files.count;
}

const struct fps_source_file *fps_source_file_at(const fps_source *source, size_t index)
{
    return &source->files.at[index];
}

int fps_source_file_open(const struct fps_source_file *file, GError **error)
{
    int fd = file->copy_fd >= 0 ? fcntl(file->copy_fd, F_DUPFD_CLOEXEC, 0)
                                : open(file->name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        fps_set_errno(error, FPS_INVALID, "%s", file->name);
    return fd;
}

static bool is_unchanged(const struct fps_source_file *file)
{
    struct stat now;
    return stat(file->name, &now) == 0 && now.st_ino == file->inode &&
           (uint64_t)now.st_size == file->size_bytes &&
           now.st_mtim.tv_sec == file->modified.tv_sec &&
           now.st_mtim.tv_nsec == file->modified.tv_nsec;
}

bool fps_source_check_unchanged(const fps_source *source, GError **error)
{
    FPS_EACH (file, source->files)
        if (file->copy_fd < 0 && !is_unchanged(file))
            return fps_fail(error, FPS_INVALID,
                            "%s: changed while it was being read; run again once it is complete",
                            file->name);
    return true;
}
