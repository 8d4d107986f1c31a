/* flexpsctl generate */
#include "apps/pagerank/generate.h"
#include "common/text.h"
#include "ctl/ctl.h"
#include "ctl/interrupt.h"
#include "ctl/print.h"

#include <fcntl.h>
#include <unistd.h>

typedef bool generator_fn(const struct fps_options *options, FILE *out, uint64_t *records,
                          GError **error);

static bool generate_graph(const struct fps_options *options, FILE *out, uint64_t *records,
                           GError **error)
{
    struct fps_graph_recipe recipe = {
        .scale = 14, .degree = 16, .seed = 1, .directed = options->directed};
    return fps_option_count("scale", options->scale, 0, UINT32_MAX, &recipe.scale, error) &&
           fps_option_count("degree", options->degree, 0, UINT32_MAX, &recipe.degree, error) &&
           fps_option_count("seed", options->seed, 0, UINT64_MAX, &recipe.seed, error) &&
           fps_generate_graph(&recipe, out, records, error);
}

static const struct {
    const char *kind;
    generator_fn *generate;
} generators[] = {
    {"graph", generate_graph},
};

static generator_fn *find_generator(const char *kind, GError **error)
{
    const char *kinds[G_N_ELEMENTS(generators) + 1] = {NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(generators); i++) {
        if (strcmp(generators[i].kind, kind) == 0)
            return generators[i].generate;
        kinds[i] = generators[i].kind;
    }
    g_autofree char *advice = fps_text_suggest(kind, kinds);
    fps_set_error(error, FPS_INVALID, "generate: unknown kind \"%s\"; %s", kind, advice);
    return NULL;
}

static void remove_file(void *path)
{
    unlink(path);
}

/* Written beside its place first, so that a failure leaves an earlier file as it was. */
static bool generate_file(const fps_ctl *ctl, generator_fn *generate, uint64_t *records,
                          GError **error)
{
    const char *path = ctl->options.output;
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return fps_fail(error, FPS_INVALID,
                        "%s is not a regular file; leave out --output to write to stdout", path);
    g_autofree char *partial = g_strconcat(path, ".XXXXXX", NULL);
    int fd = g_mkstemp_full(partial, O_WRONLY | O_CLOEXEC, 0666);
    if (fd < 0)
        return fps_fail_errno(error, FPS_INVALID, "cannot write %s", path);
    fps_interrupt_add(remove_file, partial);
    FILE *out = fdopen(fd, "w");
    bool ok = generate(&ctl->options, out, records, error);
    bool closed = fclose(out) == 0;
    ok = ok && ((closed && rename(partial, path) == 0) ||
                fps_fail_errno(error, FPS_FAILED, "cannot write %s", path));
    fps_interrupt_remove(partial);
    if (!ok)
        remove_file(partial);
    return ok;
}

bool fps_command_generate(fps_ctl *ctl, GError **error)
{
    generator_fn *generate = find_generator(ctl->arguments[0], error);
    const char *path = ctl->options.output;
    uint64_t records = 0;
    if (generate == NULL)
        return false;
    if (path == NULL || strcmp(path, "-") == 0)
        return ctl->options.json ? fps_fail(error, FPS_INVALID,
                                            "with --json, the data needs a file; give --output")
                                 : generate(&ctl->options, stdout, &records, error);
    if (!generate_file(ctl, generate, &records, error))
        return false;
    if (ctl->options.json)
        fps_print_json(
            json_pack("{so so}", "path", fps_json_text(path), "records", fps_json_count(records)));
    else
        fps_print_line("wrote %" G_GUINT64_FORMAT " record%s to %s", records, fps_plural(records),
                       path);
    return true;
}
