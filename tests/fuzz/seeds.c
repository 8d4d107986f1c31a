/* usage: seeds FOLDER
 * Writes the first inputs of each target into FOLDER/TARGET. They are made here, so that they keep
 * up with the schemas. */
#include "apps/app.h"
#include "tests/fuzz/compress.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/messages.h"
#include "tests/fuzz/samples.h"
#include "tests/fuzz/table_seeds.h"

static const char *folder;

static void save(const char *target, const void *data, size_t size_bytes)
{
    struct fps_digest digest = fps_digest_of(data, size_bytes);
    g_autofree char *corpus = g_build_filename(folder, target, NULL);
    g_autofree char *path = g_strdup_printf("%s/%.16s", corpus, fps_digest_text(&digest).hex);
    if (g_mkdir_with_parents(corpus, 0777) != 0 ||
        !g_file_set_contents_full(path, data, (gssize)size_bytes, G_FILE_SET_CONTENTS_NONE, 0666,
                                  NULL))
        g_error("cannot write %s", path);
}

/* Takes ownership of `seed`. */
static void save_array(const char *target, GByteArray *seed)
{
    save(target, seed->data, seed->len);
    g_byte_array_unref(seed);
}

/* Gives every field a value, so that its name is sent. */
static void fill(const struct fps_wire_schema *schema, char *message)
{
    for (const struct fps_wire_field *field = schema->fields; field->name != NULL; field++) {
        void *value = message + field->offset;
        struct fps_wire_list *list = value;
        if (field->type == FPS_WIRE_TEXT) {
            *(char **)value = g_strdup("é");
        } else if (field->type == FPS_WIRE_BYTES) {
            *(GBytes **)value = g_bytes_new_static("bytes...", 8);
        } else if (field->type == FPS_WIRE_PACKED) {
            *list = (struct fps_wire_list){fps_list_new(1, field->item_bytes), 1};
        } else if (field->type == FPS_WIRE_LIST) {
            *list = (struct fps_wire_list){fps_list_new(1, field->schema->size_bytes), 1};
            fill(field->schema, list->at);
        } else if (field->schema != NULL) {
            fill(field->schema, value);
        } else {
            *(uint8_t *)value = 1;
        }
    }
}

static void save_every_message(void)
{
    for (size_t kind = 0; kind < FUZZ_KINDS; kind++) {
        const struct fps_wire_schema *schema = fuzz_schema_of(kind);
        if (schema == NULL)
            continue;
        g_autofree char *message = g_malloc0(schema->size_bytes);
        fill(schema, message);
        save_array("wire", fuzz_add_message(g_byte_array_new(), kind, message));
        fps_wire_clear(schema, message);
    }
}

static void save_plans(void)
{
    struct fps_plan plan = small_run_plan(SMALL_JOB);
    plan.units.count = 1;
    plan.notes = (__typeof__(plan.notes)){&(struct fps_note){(char *)"n", true}, 1};
    plan.metadata = (__typeof__(plan.metadata)){&(struct fps_metadata){(char *)"f", 1}, 1};
    plan.artifacts = (__typeof__(plan.artifacts)){&(struct fps_artifact){(char *)"a", {{1}}}, 1};
    save_array("wire", fuzz_add_bytes(fuzz_add_kind(g_byte_array_new(), FUZZ_PLAN),
                                      fps_plan_encode(&plan)));
}

/* A job with all its defaults names most keys. */
static void save_resolved(const char *text)
{
    g_autoptr(fps_job) job = fps_job_parse(text, NULL);
    g_autofree char *resolved = job != NULL ? fps_job_resolved(job) : NULL;
    if (resolved != NULL)
        save("job", resolved, strlen(resolved));
}

static void save_compressed(const struct fuzz_sample *sample)
{
    static const char *const filters[] = {"gzip", "bzip2", "xz", "zstd"};
    const char *text = strchr(sample->text, '\n') + 1;
    g_autoptr(GBytes) plain = g_bytes_new_static(text, strlen(text));
    for (size_t i = 0; i < G_N_ELEMENTS(filters); i++) {
        GByteArray *seed = g_byte_array_append(g_byte_array_new(), (const uint8_t *)sample->text,
                                               (guint)(text - sample->text));
        save_array(sample->target, fuzz_add_bytes(seed, fuzz_compress(plain, filters[i])));
    }
}

static void save_samples(void)
{
    for (const struct fuzz_sample *sample = fuzz_samples; sample->target != NULL; sample++) {
        save(sample->target, sample->text, strlen(sample->text));
        if (strcmp(sample->target, "job") == 0)
            save_resolved(sample->text);
        else if (strcmp(sample->target, "schema") != 0 &&
                 strcmp(sample->target, sample[-1].target) != 0)
            save_compressed(sample);
    }
}

/* Two records of eight bytes each, in every type, and then their labels. */
static void save_idx(void)
{
    static const uint8_t types[][2] = {{0x08, 8}, {0x09, 8}, {0x0b, 4},
                                       {0x0c, 2}, {0x0d, 2}, {0x0e, 1}};
    char seed[] = "p\n\0\0T\2\0\0\0\2\0\0\0W?1234567@7654321" FUZZ_DIVIDER "\0\0\10\1\0\0\0\2\0\1";
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        seed[4] = (char)types[i][0];
        seed[13] = (char)types[i][1];
        save("idx", seed, sizeof seed - 1);
    }
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: seeds FOLDER\n", stderr);
        return 2;
    }
    folder = argv[1];
    save_samples();
    save_idx();
    save_every_message();
    save_plans();
    fuzz_make_table_seeds(save_array);
    fuzz_make_checkpoint_seeds(save_array);
    return 0;
}
