/* Tests how many units a sampled round draws. */
#include "server/round/run_private.h"
#include "tests/support/support.h"

static const struct {
    uint64_t job_units, job_count;
    size_t units;
    enum fps_optimizer_kind optimizer;
    size_t drawn;
} draws[] = {
    {0, 0, 3, FPS_OPTIMIZER_ADAM, 3},       {0, 0, 64, FPS_OPTIMIZER_ADAM, 4},
    {0, 0, 128, FPS_OPTIMIZER_ADAM, 8},     {0, 0, 256, FPS_OPTIMIZER_ADAGRAD, 16},
    {0, 0, 4096, FPS_OPTIMIZER_ADAM, 64},   {0, 0, 4096, FPS_OPTIMIZER_SGD, 4},
    {4096, 0, 4096, FPS_OPTIMIZER_ADAM, 4}, {0, 2, 4096, FPS_OPTIMIZER_ADAM, 2},
    {0, 100, 64, FPS_OPTIMIZER_SGD, 64},
};

START_TEST(only_large_inputs_with_default_units_draw_more)
{
    fps_job job = {.units = draws[_i].job_units, .select.count = draws[_i].job_count};
    ck_assert_uint_eq(fps_draw_count(&job, draws[_i].units, draws[_i].optimizer), draws[_i].drawn);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("select");
    TCase *tcase = test_case(suite, "select");
    tcase_add_loop_test(tcase, only_large_inputs_with_default_units_draw_more, 0,
                        G_N_ELEMENTS(draws));
    return suite;
}
