#include "tests/support/system/jobs.h"

#include "common/base/text.h"

#include <math.h>
#include <string.h>

enum {
    RING_VERTICES = 1000,
    RING_SHORTCUT_EVERY = 97,
};

static const char *write_job(const char *name, const char *members)
{
    const char *path = test_format("%s.json", name);
    test_write(path, test_format("{\"app\": \"pagerank\", \"input\": {\"path\": \"%s.txt\"}%s}",
                                 name, members));
    return path;
}

const char *job_tiny(void)
{
    test_write("tiny.txt", TINY_EDGES);
    return write_job("tiny", "");
}

const char *job_generated(unsigned scale)
{
    command_run(0, "flexpsctl generate graph --scale %u --directed --output generated.txt", scale);
    return write_job("generated", ", \"params\": {\"tolerance\": 0}, \"iterations\": 10");
}

const char *job_ring(unsigned iterations)
{
    g_autoptr(GString) edges = g_string_new(NULL);
    for (unsigned v = 0; v < RING_VERTICES; v++) {
        g_string_append_printf(edges, "%u %u\n", v, (v + 1) % RING_VERTICES);
        if (v % RING_SHORTCUT_EVERY == 0)
            g_string_append_printf(edges, "%u %u\n", v, (v + 3) % RING_VERTICES);
    }
    if (!g_file_test("ring.txt", G_FILE_TEST_EXISTS)) {
        test_write("ring.txt", edges->str);
        write_job("ring", ", \"params\": {\"tolerance\": 0, \"damping\": 0.9999}, \"units\": 16");
    }
    return test_format("ring.json --set iterations=%u", iterations);
}

const char *job_endless(void)
{
    return job_ring(1000000000);
}

const char *job_checkpointed(enum job_app app, unsigned length)
{
    static const struct {
        const char *name, *generator, *params;
        unsigned iterations;
    } apps[JOB_APPS] = {
        {"pagerank", "graph --scale 14 --degree 2", "\"tolerance\": 0, \"damping\": 0.9999", 500},
        {"mf", "ratings --users 600 --items 50 --ratings 2000", "\"rank\": 8", 250},
        {"lda", "corpus --documents 100 --words 500 --length 30",
         "\"topics\": 20, \"exchanges\": 1", 500},
    };
    const char *name = apps[app].name, *path = test_format("%s.json", name);
    if (!g_file_test(path, G_FILE_TEST_EXISTS)) {
        command_run(0, "flexpsctl generate %s --output %s.txt", apps[app].generator, name);
        test_write(
            path,
            test_format("{\"app\": \"%s\", \"input\": {\"path\": \"%s.txt\"}, \"params\": {%s}, "
                        "\"units\": 8, \"balance\": \"static\", \"checkpoint_seconds\": 0.02}",
                        name, name, apps[app].params));
    }
    return test_format("%s --set iterations=%u", path, length * apps[app].iterations);
}

struct rank {
    const char *id;
    double value;
};

/* Not by splitting the whole text, which takes quadratic time under AddressSanitizer. */
static bool next_rank(const char **text, struct rank *rank)
{
    if (**text == '\0')
        return false;
    int id_bytes = 0;
    while (!g_ascii_isspace((*text)[id_bytes]) && (*text)[id_bytes] != '\0')
        id_bytes++;
    char *end = NULL;
    rank->id = test_format("%.*s", id_bytes, *text);
    rank->value = g_ascii_strtod(*text + id_bytes, &end);
    for (*text = end; g_ascii_isspace(**text);)
        ++*text;
    return true;
}

struct rank_errors ranks_compare(const char *folder, const char *expected)
{
    g_autoptr(GHashTable) wanted = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
    struct rank rank;
    while (next_rank(&expected, &rank))
        g_hash_table_insert(wanted, (char *)rank.id, g_memdup2(&rank.value, sizeof rank.value));

    const char *text = test_read(test_format("%s/ranks.tsv", folder));
    ck_assert(g_str_has_prefix(text, "id\trank\n"));
    text += strlen("id\trank\n");
    struct rank_errors errors = {0};
    double total = 0;
    double previous = 1;
    while (next_rank(&text, &rank)) {
        const double *value = g_hash_table_lookup(wanted, rank.id);
        if (value == NULL || !(rank.value <= previous))
            ck_abort_msg("vertex %s is unexpected, repeated or out of order", rank.id);
        errors.sum += fabs(rank.value - *value);
        errors.largest_relative = fmax(errors.largest_relative, fabs(rank.value / *value - 1));
        total += rank.value;
        previous = rank.value;
        g_hash_table_remove(wanted, rank.id);
    }
    ck_assert_msg(g_hash_table_size(wanted) == 0, "%s lacks vertices", folder);
    ck_assert_double_eq_tol(total, 1, 1e-5);
    return errors;
}

GStrv folder_paths(const char *folder)
{
    GPtrArray *paths = g_ptr_array_new();
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    for (const char *name; dir != NULL && (name = g_dir_read_name(dir)) != NULL;)
        g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    g_ptr_array_sort(paths, fps_text_compare);
    g_ptr_array_add(paths, NULL);
    return (GStrv)g_ptr_array_free(paths, FALSE);
}

unsigned folder_count(const char *folder)
{
    g_auto(GStrv) paths = folder_paths(folder);
    return g_strv_length(paths);
}

void folder_copy(const char *from, const char *to)
{
    g_auto(GStrv) paths = folder_paths(from);
    for (char **path = paths; *path != NULL; path++) {
        g_autofree char *name = g_path_get_basename(*path);
        g_autofree char *data = NULL;
        gsize size_bytes = 0;
        if (g_file_test(*path, G_FILE_TEST_IS_DIR))
            folder_copy(*path, test_format("%s/%s", to, name));
        else if (g_file_get_contents(*path, &data, &size_bytes, NULL))
            test_write_bytes(test_format("%s/%s", to, name), data, size_bytes);
    }
}
