/* Tests the output folders of linear and mlp: what they hold, and how a job starts from one. */
#include "apps/learn/net/files.h"
#include "apps/learn/net/saved.h"
#include "apps/learn/net/write.h"
#include "apps/learn/tabular/tabular.h"
#include "apps/lib/tsv.h"
#include "tests/support/support.h"

#include <glib/gstdio.h>

#define SCHEMA(members) "{\"version\": 1, " members "}"
#define NUMBERS(indices) SCHEMA("\"indices\": \"" indices "\"")
#define CLASSES(indices, names) SCHEMA("\"indices\": \"" indices "\", \"classes\": [" names "]")
#define A_B "\"a\", \"b\""

/* A job that has been prepared, without units. */
struct fixture {
    const char *schema;
    struct fps_learner_params params;
    enum fps_cell_type type;
    fps_job job;
    fps_plan_builder *builder;
    struct fps_net net;
    GBytes *stored; /* the last blob that the builder stored */
};

static bool put(void *self, GBytes *blob, struct fps_digest *digest, G_GNUC_UNUSED GError **error)
{
    struct fixture *t = self;
    g_bytes_unref(t->stored);
    t->stored = g_bytes_ref(blob);
    *digest = fps_digest_of_bytes(blob);
    return true;
}

static void set_up(struct fixture *t)
{
    t->job.app = fps_app_find(t->params.hidden.count > 0 ? "mlp" : "linear");
    t->job.params = &t->params;
    t->params.classify = t->params.loss != FPS_LOSS_SQUARED;
    t->builder = fps_plan_builder_new((struct fps_blobs){.put = put, .self = t});
    g_autoptr(GBytes) json = g_bytes_new(t->schema, strlen(t->schema));
    g_autoptr(GError) error = NULL;
    g_autoptr(fps_tabular_schema) schema = fps_tabular_schema_parse(json, &error);
    assert_ok(schema != NULL, error);
    struct fps_plan *plan = &t->builder->plan;
    fps_plan_set_metadata(plan, FPS_META_FEATURES, (double)fps_tabular_feature_count(schema));
    fps_plan_set_metadata(plan, FPS_META_CLASSES, (double)fps_tabular_class_count(schema));
    ck_assert(fps_plan_builder_add_artifact(t->builder, FPS_SCHEMA_ARTIFACT, json, NULL));
    t->net = fps_net_of(&t->job, plan);
    *fps_list_add(plan->tables) =
        (struct fps_table){.type = t->type,
                           .rows = t->net.features + fps_net_tail_rows(&t->net),
                           .width = t->net.widths[0]};
}

static void tear_down(struct fixture *t)
{
    fps_plan_builder_free(t->builder);
    g_bytes_unref(t->stored);
}

/* Writes the folder "out", with the cells first, first + 1, and so on. */
static bool write_model(struct fixture t, double first, GError **error)
{
    set_up(&t);
    const struct fps_table *shape = &t.builder->plan.tables.at[0];
    void *cells = g_malloc0(fps_table_bytes(shape));
    g_autoptr(GBytes) table = g_bytes_new_take(cells, fps_table_bytes(shape));
    for (size_t cell = 0; cell < fps_table_cells(shape); cell++)
        if (!fps_cell_set_checked(cells, t.type, cell, first + (double)cell))
            ((float *)cells)[cell] = NAN;
    g_autoptr(GString) headline = g_string_new(NULL);
    g_mkdir(test_path("out"), 0700);
    bool ok = fps_learner_write(&(struct fps_model){&t.job, t.builder, {table}, 1},
                                test_path("out"), headline, error);
    tear_down(&t);
    return ok;
}

/* The initial rows as text, or else the error message. */
static const char *initial_rows(struct fixture t)
{
    set_up(&t);
    g_autoptr(GError) error = NULL;
    g_autoptr(GString) text = g_string_new(NULL);
    if ((t.job.init == NULL || fps_learner_attach_init(&t.job, t.builder, &error)) &&
        fps_learner_initial_rows(&t.job, &t.net, t.builder, &error)) {
        struct fps_npy_matrix table = {t.builder->plan.tables.at[0],
                                       g_bytes_get_data(t.stored, NULL)};
        for (size_t cell = 0; cell < fps_table_cells(&table.shape); cell++)
            g_string_append_printf(text, "%s%g", cell > 0 ? " " : "",
                                   fps_npy_matrix_cell(&table, cell));
    }
    tear_down(&t);
    return test_format("%s", error != NULL ? error->message : text->str);
}

static const char *resumed(struct fixture t)
{
    t.job.init = (char *)test_path("out");
    return initial_rows(t);
}

static struct fixture linear(const char *schema, enum fps_loss loss)
{
    return (struct fixture){schema, {.loss = loss, .intercept = true}, .type = FPS_F64};
}

static struct fixture mlp(const char *schema, struct fps_hidden hidden)
{
    return (struct fixture){schema, {.intercept = true, .hidden = hidden}, .type = FPS_F32};
}

START_TEST(weights_are_listed_under_escaped_names)
{
    const char *schema = "{\"version\": 1, \"classes\": [\"-1\", \"+1\", \"@x\"], \"columns\": ["
                         "{\"use\": \"number\", \"name\": \"(intercept)\"},"
                         "{\"use\": \"number\", \"name\": \"=a\\tb\\u001b\"},"
                         "{\"use\": \"label\", \"name\": \"y\"}]}";
    struct fixture t = linear(schema, FPS_LOSS_SOFTMAX);
    t.type = FPS_F32;
    ck_assert(write_model(t, 1, NULL));
    ck_assert_str_eq(test_read(test_path("out/weights.tsv")),
                     "feature\t-1\t+1\t\\@x\n"
                     "\\(intercept)\t1.00000000e+00\t2.00000000e+00\t3.00000000e+00\n"
                     "\\=a\\tb\\x1b\t4.00000000e+00\t5.00000000e+00\t6.00000000e+00\n"
                     "(intercept)\t7.00000000e+00\t8.00000000e+00\t9.00000000e+00\n");
    t = linear(CLASSES("7", A_B), FPS_LOSS_AUTO);
    t.params.intercept = false;
    ck_assert(write_model(t, 1.0 / 3, NULL));
    ck_assert_str_eq(test_read(test_path("out/weights.tsv")),
                     "feature\tb\n7\t3.33333333333333e-01\n");
}
END_TEST

START_TEST(escaped_names_read_back)
{
    static const char *const names[][2] = {{"-1.5e3", "-1.5e3"},
                                           {"-", "-"},
                                           {"a=b", "a=b"},
                                           {"-inf", "\\-inf"},
                                           {"\"=1\"", "\\\"=1\""},
                                           {"\\x41", "\\\\x41"},
                                           {"é\xc2\x9b\n", "é\\x9b\\n"},
                                           {"\u2066a\u2069", "\\u2066a\\u2069"}};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        g_autoptr(GString) text = g_string_new(NULL);
        fps_tsv_append_text(text, names[i][0]);
        ck_assert_str_eq(text->str, names[i][1]);
        ck_assert(fps_tsv_unescape(text->str, NULL));
        ck_assert_str_eq(text->str, names[i][0]);
    }
    ck_assert(!fps_tsv_unescape((char[]){"\\x0"}, NULL));
    ck_assert(!fps_tsv_unescape((char[]){"\\x00"}, NULL));
}
END_TEST

START_TEST(model_with_a_nan_is_not_written)
{
    g_autoptr(GError) error = NULL;
    ck_assert(!write_model(mlp(CLASSES("1", A_B), (struct fps_hidden){1, {2}}), NAN, &error));
    assert_error(error, FPS_FAILED, "finite");
}
END_TEST

START_TEST(init_matches_features_and_classes_by_name)
{
    ck_assert(write_model(linear(CLASSES("2-3", A_B ", \"c\""), FPS_LOSS_SOFTMAX), 1, NULL));
    struct fixture t = linear(CLASSES("1,3", "\"b\", \"c\", \"d\""), FPS_LOSS_SOFTMAX);
    ck_assert_str_eq(resumed(t), "0 0 0 5 6 0 8 9 0");
    t.params.intercept = false;
    t.type = FPS_F32;
    ck_assert_str_eq(resumed(t), "0 0 0 5 6 0 0 0 0");
    ck_assert_str_eq(resumed(linear(CLASSES("2-3", "\"a\", \"c\""), FPS_LOSS_AUTO)), "2 2 2");
}
END_TEST

START_TEST(single_output_keeps_its_meaning_among_other_classes)
{
    ck_assert(write_model(linear(CLASSES("1", A_B), FPS_LOSS_LOGISTIC), 2, NULL));
    const char *three = CLASSES("1", A_B ", \"c\"");
    ck_assert_str_eq(resumed(linear(CLASSES("1", A_B), FPS_LOSS_HINGE)), "2 3");
    ck_assert_str_eq(resumed(linear(CLASSES("1", "\"b\", \"c\""), FPS_LOSS_AUTO)), "-2 -3");
    ck_assert_str_eq(resumed(linear(three, FPS_LOSS_SOFTMAX)), "-1 1 0 -1.5 1.5 0");
    ck_assert_str_eq(resumed(linear(three, FPS_LOSS_LOGISTIC)), "-2 2 0 -3 3 0");
}
END_TEST

START_TEST(mlp_resumes_every_layer_and_seeds_what_is_new)
{
    struct fps_hidden hidden = {2, {2, 1}};
    ck_assert(write_model(mlp(CLASSES("2", A_B), hidden), 1, NULL));
    ck_assert_str_eq(resumed(mlp(CLASSES("2", A_B), hidden)), "1 2 3 4 5 6 7 8 9 0");
    g_auto(GStrv) seeded = g_strsplit(initial_rows(mlp(CLASSES("1-2", A_B), hidden)), " ", -1);
    ck_assert_str_eq(resumed(mlp(CLASSES("1-2", A_B), hidden)),
                     test_format("%s %s 1 2 3 4 5 6 7 8 9 0", seeded[0], seeded[1]));
}
END_TEST

START_TEST(seeded_start_follows_from_seed_and_shape)
{
    struct fixture t = mlp(CLASSES("1-50", A_B), (struct fps_hidden){1, {40}});
    const char *text = initial_rows(t);
    t.schema = CLASSES("101-150", "\"x\", \"y\"");
    ck_assert(strcmp(initial_rows(t), text) == 0);
    t.job.seed = 2;
    ck_assert(strcmp(initial_rows(t), text) != 0);
    g_auto(GStrv) cells = g_strsplit(text, " ", -1);
    double squares = 0;
    for (size_t cell = 0; cell < 2000; cell++)
        squares += pow(g_ascii_strtod(cells[cell], NULL), 2);
    ck_assert_double_eq_tol(squares / 2000, 2.0 / 50, 0.003);
    ck_assert_str_ne(cells[2039], "0");
    ck_assert_str_eq(cells[2040], "0"); /* the first bias */
}
END_TEST

START_TEST(init_of_another_kind_is_refused)
{
    const char *schema = CLASSES("1", A_B);
    assert_contains(resumed(linear(schema, FPS_LOSS_AUTO)), "out: no such folder");
    ck_assert(write_model(linear(schema, FPS_LOSS_AUTO), 1e100, NULL));
    assert_contains(resumed(mlp(schema, (struct fps_hidden){1, {2}})), "of a linear job, so mlp");
    assert_contains(resumed(linear(NUMBERS("1"), FPS_LOSS_SQUARED)), "predicts classes");
    assert_contains(resumed(linear(CLASSES("2", A_B), FPS_LOSS_AUTO)),
                    "none of this job's features");
    assert_contains(resumed(linear(CLASSES("1", "\"x\", \"y\""), FPS_LOSS_AUTO)), "job's classes");
    assert_contains(resumed((struct fixture){schema, .type = FPS_F32}), "too large");
    ck_assert(write_model(mlp(schema, (struct fps_hidden){2, {2, 3}}), 1, NULL));
    assert_contains(resumed(mlp(schema, (struct fps_hidden){1, {2}})),
                    "[2, 3], but params.hidden is [2]");
}
END_TEST

static const struct damage {
    const char *file, *from, *to, *message;
} damages[] = {
    {"model.json", "1", "2", "model.json: written by a newer flexps"},
    {"model.json", "linear", "mf", "model.json: not the model of an app that learns from features"},
    {"model.json", "logistic", "cubic", "model.json: \"loss\" is missing"},
    {"model.json", "[]", "[-4]", "model.json: \"hidden\" is missing"},
    {"model.json", "[]", "[4]", "layer1.npy"},
    {"model.json", "logistic", "nearest", "schema.json: does not go with model.json"},
    {"model.json", "}", "", "model.json: line"},
    {"schema.json", "1-2", "1-3", "weights.npy: has the shape (3, 1), but"},
    {"schema.json", "{", "", "schema.json: the schema is not"},
    {"weights.npy", "NUMPY", "LUMPY", "weights.npy: not a .npy file"},
    {"weights.npy", "False, 'shape': (3, 1),", "True, 'shape': (3, 1), ",
     "weights.npy: expected a matrix"},
    {"weights.npy", "(3, 1)", "(9, 1)", "has 24 bytes of cells, but its header declares 72"},
    {"weights.npy", "\xf0\x3f", "\xf0\x7f", "weights.npy: holds a NaN"},
};

static GBytes *damaged(const struct damage *damage)
{
    char *bytes = NULL;
    size_t size_bytes = 0;
    ck_assert(g_file_get_contents(test_path(test_format("out/%s", damage->file)), &bytes,
                                  &size_bytes, NULL));
    GString *file = g_string_new_len(bytes, (gssize)size_bytes);
    ptrdiff_t at = (char *)memmem(bytes, size_bytes, damage->from, strlen(damage->from)) - bytes;
    g_free(bytes);
    g_string_insert(g_string_erase(file, at, (gssize)strlen(damage->from)), at, damage->to);
    return g_string_free_to_bytes(file);
}

/* The server's error message if a client sends `file` as an artifact in place of the folder's
 * file. */
static const char *server_message(struct fixture t, const char *name, GBytes *file)
{
    t.job.init = (char *)test_path("out");
    set_up(&t);
    g_autoptr(GError) error = NULL;
    ck_assert(fps_learner_attach_init(&t.job, t.builder, NULL));
    ck_assert(fps_plan_builder_add_artifact(t.builder, test_format("init/%s", name), file, NULL));
    ck_assert(!fps_learner_initial_rows(&t.job, &t.net, t.builder, &error));
    tear_down(&t);
    return test_format("%s", error->message);
}

START_TEST(damaged_file_is_named_by_client_and_server)
{
    struct fixture t = linear(CLASSES("1-2", A_B), FPS_LOSS_AUTO);
    ck_assert(write_model(t, 1, NULL));
    const struct damage *damage = &damages[_i];
    g_autoptr(GBytes) file = damaged(damage);
    assert_contains(server_message(t, damage->file, file), damage->message);
    test_write_bytes(test_format("out/%s", damage->file), g_bytes_get_data(file, NULL),
                     g_bytes_get_size(file));
    assert_contains(resumed(t), damage->message);
}
END_TEST

START_TEST(truncated_matrix_is_refused)
{
    struct fixture t = linear(NUMBERS("1"), FPS_LOSS_SQUARED);
    ck_assert(write_model(t, 1, NULL));
    const char *whole = test_read(test_path("out/weights.npy"));
    for (size_t size_bytes = 0; size_bytes < 128 + 2 * sizeof(double); size_bytes++) {
        g_autoptr(GBytes) file = g_bytes_new(whole, size_bytes);
        assert_contains(server_message(t, "weights.npy", file), "weights.npy: ");
    }
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("net files");
    TCase *tests = test_case(suite, "net files");
    tcase_add_test(tests, weights_are_listed_under_escaped_names);
    tcase_add_test(tests, escaped_names_read_back);
    tcase_add_test(tests, model_with_a_nan_is_not_written);
    tcase_add_test(tests, init_matches_features_and_classes_by_name);
    tcase_add_test(tests, single_output_keeps_its_meaning_among_other_classes);
    tcase_add_test(tests, mlp_resumes_every_layer_and_seeds_what_is_new);
    tcase_add_test(tests, seeded_start_follows_from_seed_and_shape);
    tcase_add_test(tests, init_of_another_kind_is_refused);
    tcase_add_loop_test(tests, damaged_file_is_named_by_client_and_server, 0,
                        G_N_ELEMENTS(damages));
    tcase_add_test(tests, truncated_matrix_is_refused);
    return suite;
}
