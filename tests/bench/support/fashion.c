#include "tests/bench/support/fashion.h"

#include "common/base/random.h"

enum {
    IMAGES = 60000,
    PIXELS = 28 * 28,
    IMAGES_HEAD_BYTES = 16,
    LABELS_HEAD_BYTES = 8,
};

const char *fashion_folder(void)
{
    return bench_env_path("FASHION_MNIST");
}

static const char *files(const char *set)
{
    return bench_format(
        "\"path\": \"%s/%s-images-idx3-ubyte.gz\", \"labels_file\": \"%s/%s-labels-idx1-ubyte.gz\"",
        fashion_folder(), set, fashion_folder(), set);
}

const char *fashion_members(bool federated)
{
    return bench_format("\"input\": {%s, \"format\": \"idx\", \"scale\": %.17g}, \"test\": {%s}",
                        federated ? "\"dataset\": \"d\"" : files("train"), 1 / 255.0,
                        files("t10k"));
}

unsigned fashion_at_random(G_GNUC_UNUSED unsigned label, double uniform, unsigned sites)
{
    return (unsigned)(uniform * sites);
}

unsigned fashion_by_class(unsigned label, double uniform, unsigned sites)
{
    return uniform < 0.9 ? (label * sites / FASHION_CLASSES + (unsigned)(uniform / 0.3)) % sites
                         : fashion_at_random(label, (uniform - 0.9) * 10, sites);
}

static const char *unpack(const char *name)
{
    const char *bytes = NULL;
    bench_run(ARGV("gzip", "-dc", bench_format("%s/%s", fashion_folder(), name)), &bytes);
    return bytes;
}

static void write_site(const char *path, const char *file, size_t head_bytes, size_t record_bytes,
                       const unsigned *owners, unsigned site)
{
    g_autoptr(GString) bytes = g_string_new_len(file, (gssize)head_bytes);
    for (size_t i = 0; i < IMAGES; i++)
        if (owners[i] == site)
            g_string_append_len(bytes, file + head_bytes + i * record_bytes, (gssize)record_bytes);
    uint32_t count = g_htonl((uint32_t)((bytes->len - head_bytes) / record_bytes));
    memcpy(bytes->str + 4, &count, sizeof count);
    if (!g_file_set_contents(path, bytes->str, (gssize)bytes->len, NULL))
        bench_die("cannot write %s", path);
}

void fashion_partition(unsigned sites, fashion_site_fn *site_of)
{
    static const char *images, *labels;
    if (images == NULL) {
        images = unpack("train-images-idx3-ubyte.gz");
        labels = unpack("train-labels-idx1-ubyte.gz");
    }
    g_autofree unsigned *owners = g_new(unsigned, IMAGES);
    struct fps_random random = {1};
    for (size_t i = 0; i < IMAGES; i++)
        owners[i] =
            site_of((uint8_t)labels[LABELS_HEAD_BYTES + i], fps_random_real(&random), sites);
    bench_remove("sites");
    for (unsigned site = 0; site < sites; site++) {
        const char *folder = bench_format("sites/w%u", site + 1);
        g_mkdir_with_parents(folder, 0700);
        write_site(bench_format("%s/images", folder), images, IMAGES_HEAD_BYTES, PIXELS, owners,
                   site);
        write_site(bench_format("%s/labels", folder), labels, LABELS_HEAD_BYTES, 1, owners, site);
    }
}
