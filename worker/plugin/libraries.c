#include "worker/plugin/libraries.h"

#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

typedef ElfW(Ehdr) elf_header;
typedef ElfW(Phdr) elf_segment;
typedef ElfW(Dyn) elf_entry;

/* A mapped file. Nothing in it is trusted. */
struct image {
    const char *bytes;
    size_t size_bytes;
};

struct search {
    GPtrArray *found;   /* paths */
    GHashTable *seen;   /* their devices and inodes, as text */
    GPtrArray *folders; /* of LD_LIBRARY_PATH, and of the objects that led to the current one */
    struct image cache;
};

static struct image image_of(GMappedFile *file)
{
    return file != NULL
               ? (struct image){g_mapped_file_get_contents(file), g_mapped_file_get_length(file)}
               : (struct image){0};
}

static bool read_at(struct image image, uint64_t offset, void *out, size_t size_bytes)
{
    if (offset > image.size_bytes || size_bytes > image.size_bytes - offset)
        return false;
    memcpy(out, image.bytes + offset, size_bytes);
    return true;
}

static bool read_segment(struct image image, size_t index, elf_segment *segment)
{
    elf_header header;
    return read_at(image, 0, &header, sizeof header) && index < header.e_phnum &&
           read_at(image, header.e_phoff + index * sizeof *segment, segment, sizeof *segment);
}

/* UINT64_MAX if no segment has the address. */
static uint64_t offset_of(struct image image, uint64_t address)
{
    elf_segment segment;
    for (size_t i = 0; read_segment(image, i, &segment); i++)
        if (segment.p_type == PT_LOAD && address - segment.p_vaddr < segment.p_filesz)
            return address - segment.p_vaddr + segment.p_offset;
    return UINT64_MAX;
}

/* The values of the dynamic section's entries that have this tag. */
static GArray *values_of(struct image image, int64_t tag)
{
    GArray *values = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    elf_segment segment = {0};
    for (size_t i = 0; segment.p_type != PT_DYNAMIC; i++)
        if (!read_segment(image, i, &segment))
            return values;
    elf_entry entry;
    for (uint64_t at = segment.p_offset;
         read_at(image, at, &entry, sizeof entry) && entry.d_tag != DT_NULL; at += sizeof entry)
        if (entry.d_tag == tag)
            g_array_append_vals(values, &(uint64_t){entry.d_un.d_val}, 1);
    return values;
}

static char *expand_origin(const char *text, const char *origin)
{
    GString *expanded = g_string_new(text);
    g_string_replace(expanded, "${ORIGIN}", origin, 0);
    g_string_replace(expanded, "$ORIGIN", origin, 0);
    return g_string_free(expanded, FALSE);
}

/* The strings of the entries that have this tag. `origin` is the folder of the file. */
static GStrv strings_of(struct image image, int64_t tag, const char *origin)
{
    g_autoptr(GArray) tables = values_of(image, DT_STRTAB);
    g_autoptr(GArray) offsets = values_of(image, tag);
    g_autoptr(GStrvBuilder) strings = g_strv_builder_new();
    for (guint i = 0; tables->len > 0 && i < offsets->len; i++) {
        uint64_t at = offset_of(image, g_array_index(tables, uint64_t, 0) +
                                           g_array_index(offsets, uint64_t, i));
        if (at >= image.size_bytes || memchr(image.bytes + at, '\0', image.size_bytes - at) == NULL)
            continue;
        g_autofree char *string = expand_origin(image.bytes + at, origin);
        g_strv_builder_add(strings, string);
    }
    return g_strv_builder_end(strings);
}

static void add_folders(struct search *search, const char *list)
{
    g_auto(GStrv) folders = g_strsplit_set(list != NULL ? list : "", ":;", -1);
    for (char **folder = folders; *folder != NULL; folder++)
        g_ptr_array_add(search->folders, g_strdup(**folder != '\0' ? *folder : "."));
}

static void add_run_paths(struct search *search, struct image image, int64_t tag,
                          const char *origin)
{
    g_auto(GStrv) lists = strings_of(image, tag, origin);
    for (char **list = lists; *list != NULL; list++)
        add_folders(search, *list);
}

static void visit(struct search *search, const char *path);

/* Every format of the cache holds whole paths, as C strings. */
static void visit_cached(struct search *search, const char *name)
{
    g_autofree char *ending = g_strconcat("/", name, NULL);
    struct image cache = search->cache;
    for (size_t done = 0; done < cache.size_bytes;) {
        const char *match =
            memmem(cache.bytes + done, cache.size_bytes - done, ending, strlen(ending) + 1);
        if (match == NULL)
            return;
        done = (size_t)(match - cache.bytes) + 1;
        const char *before = memrchr(cache.bytes, '\0', done);
        visit(search, strchr(before != NULL ? before + 1 : cache.bytes, '/'));
    }
}

static void visit_needed(struct search *search, const char *name)
{
    if (strchr(name, '/') != NULL) {
        visit(search, name);
        return;
    }
    for (guint i = 0; i < search->folders->len; i++) {
        g_autofree char *path = g_build_filename(search->folders->pdata[i], name, NULL);
        visit(search, path);
    }
    visit_cached(search, name);
}

static bool is_new_file(struct search *search, const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 && S_ISREG(file.st_mode) &&
           g_hash_table_add(search->seen, g_strdup_printf("%ju %ju", (uintmax_t)file.st_dev,
                                                          (uintmax_t)file.st_ino));
}

static void visit(struct search *search, const char *path)
{
    g_autoptr(GMappedFile) file =
        is_new_file(search, path) ? g_mapped_file_new(path, FALSE, NULL) : NULL;
    struct image image = image_of(file);
    if (image.size_bytes < SELFMAG || memcmp(image.bytes, ELFMAG, SELFMAG) != 0)
        return;
    g_ptr_array_add(search->found, g_strdup(path));
    g_autofree char *origin = g_path_get_dirname(path);
    guint inherited = search->folders->len;
    add_run_paths(search, image, DT_RPATH, origin);
    add_run_paths(search, image, DT_RUNPATH, origin);
    g_auto(GStrv) needed = strings_of(image, DT_NEEDED, origin);
    for (char **name = needed; *name != NULL; name++)
        visit_needed(search, *name);
    g_ptr_array_set_size(search->folders, (int)inherited);
}

GStrv fps_libraries_of(const char *path)
{
    g_autoptr(GMappedFile) cache = g_mapped_file_new(FPS_LOADER_CACHE, FALSE, NULL);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
    struct search search = {g_ptr_array_new(), seen, folders, image_of(cache)};
    add_folders(&search, g_getenv("LD_LIBRARY_PATH"));
    visit(&search, path);
    g_ptr_array_add(search.found, NULL);
    return (GStrv)g_ptr_array_free(search.found, FALSE);
}
