/* Tests the MessagePack wire codec: round trips, unknown fields and malformed messages. */
#include "common/base/random.h"
#include "proto/wire/messages.h"
#include "tests/support/support.h"

static GError *decode_error(const struct fps_wire_schema *schema, const char *data,
                            size_t size_bytes)
{
    g_autoptr(GBytes) bytes = g_bytes_new(data, size_bytes);
    g_autofree void *message = g_malloc0(schema->size_bytes);
    GError *error = NULL;
    if (fps_wire_decode(schema, bytes, NULL, message, &error))
        fps_wire_clear(schema, message);
    return error;
}

static GBytes *sample_task(void)
{
    uint64_t units[] = {3, 1, UINT64_MAX};
    struct fps_task task = {
        .attempt = UINT64_MAX, .probe = true, .units = {units, 3}, .versions = {[15] = 9}};
    task.step = (struct fps_step){.kind = 2, .args = {-0.5}, .tables = {[2] = {true, FPS_ADD, -7}}};
    return fps_wire_to_bytes(&fps_task_schema, &task);
}

START_TEST(a_message_comes_back_as_it_was_sent)
{
    g_autoptr(GBytes) bytes = sample_task();
    struct fps_task task = {0};
    ck_assert(fps_wire_decode(&fps_task_schema, bytes, NULL, &task, NULL));
    ck_assert(task.attempt == UINT64_MAX && task.probe && task.round == 0 &&
              task.versions[15] == 9);
    ck_assert(task.step.kind == 2 && task.step.args[0] == -0.5);
    ck_assert(task.step.tables[2].read && task.step.tables[2].fraction_bits == -7 &&
              !task.step.tables[3].read);
    ck_assert(task.units.count == 3 && task.units.at[2] == UINT64_MAX && task.states.count == 0);
    fps_wire_clear(&fps_task_schema, &task);
}
END_TEST

START_TEST(a_header_is_plain_msgpack)
{
    static const char expected[] = "\x82\xa7version\x01\xa6method\xa8job.show";
    g_autoptr(GBytes) bytes = fps_wire_to_bytes(
        &fps_request_header_schema, &(struct fps_request_header){1, (char *)"job.show", 0});
    ck_assert_uint_eq(g_bytes_get_size(bytes), sizeof expected - 1);
    ck_assert_mem_eq(g_bytes_get_data(bytes, NULL), expected, sizeof expected - 1);
}
END_TEST

START_TEST(unknown_fields_are_skipped_and_absent_ones_are_empty)
{
    static const char data[] = "\x82\xa5newer\x92\x01\x02\xa8revision\x05";
    g_autoptr(GBytes) bytes = g_bytes_new(data, sizeof data - 1);
    struct fps_job_record record = {0};
    ck_assert(fps_wire_decode(&fps_job_record_schema, bytes, NULL, &record, NULL));
    ck_assert_uint_eq(record.revision, 5);
    ck_assert_str_eq(record.summary, "");
    ck_assert_str_eq(record.submission.id, "");
    fps_wire_clear(&fps_job_record_schema, &record);
}
END_TEST

#define BAD(text)                                                                                  \
    {                                                                                              \
        text, sizeof(text) - 1                                                                     \
    }
static const struct {
    const char *data;
    size_t size_bytes;
} malformed[] = {
    BAD(""),
    BAD("\xdd\x7f\xff\xff\xff"),              /* an array that declares two billion values */
    BAD("\x81\xa5units\xc6\xff\xff\xff\xff"), /* a bin longer than the message */
    BAD("\x81\xa5units\xc4\x03xyz"),          /* not a whole number of items */
    BAD("\x81\xa5round\xff"),                 /* negative */
    BAD("\x81\xa5round\xa1x"),                /* text for a number */
    BAD("\x81\xa4step\x01"),                  /* a number for a struct */
    BAD("\x80\x80"),                          /* trailing bytes */
    BAD("\x90"),                              /* not a map */
};

START_TEST(malformed_messages_are_refused)
{
    g_autoptr(GError) error =
        decode_error(&fps_task_schema, malformed[_i].data, malformed[_i].size_bytes);
    assert_error(error, FPS_INVALID, "malformed message");
}
END_TEST

START_TEST(millions_of_values_and_deep_nesting_are_refused)
{
    size_t size_bytes = 5 + (2 << 20);
    g_autofree char *data = g_malloc(size_bytes);
    memset(data, _i == 0 ? 0xc0 : 0x91, size_bytes);
    if (_i == 0)
        memcpy(data, (const char[]){'\xdd', 0, 0x20, 0, 0}, 5);
    else
        data[(size_bytes = 1000) - 1] = 0;
    g_autoptr(GError) error = decode_error(&fps_task_schema, data, size_bytes);
    assert_error(error, FPS_INVALID, "within limits");
}
END_TEST

START_TEST(damaged_messages_are_read_or_refused_but_never_crash)
{
    g_autoptr(GBytes) bytes = sample_task();
    size_t size_bytes = g_bytes_get_size(bytes);
    struct fps_random random = fps_random_stream(1, 0, 0);
    int refused = 0;
    for (int trial = 0; trial < 20000; trial++) {
        g_autofree char *data = g_memdup2(g_bytes_get_data(bytes, NULL), size_bytes);
        for (int flips = 0; flips < 3; flips++)
            data[fps_random_below(&random, size_bytes)] = (char)fps_random_next(&random);
        g_autoptr(GError) error =
            decode_error(&fps_task_schema, data, size_bytes - (size_t)(trial % 8 == 0));
        refused += error != NULL;
    }
    ck_assert(refused > 1000 && refused < 20000);
}
END_TEST

START_TEST(a_plan_of_a_newer_format_is_refused)
{
    static const char data[] = "\x81\xa7version\x03";
    g_autoptr(GBytes) blob = g_bytes_new(data, sizeof data - 1);
    g_autoptr(GError) error = NULL;
    struct fps_plan plan = {0};
    ck_assert(!fps_plan_decode(blob, &plan, &error));
    assert_error(error, FPS_UNSUPPORTED, "format 3");
    fps_plan_clear(&plan);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("wire");
    TCase *tcase = test_case(suite, "wire");
    tcase_add_test(tcase, a_message_comes_back_as_it_was_sent);
    tcase_add_test(tcase, a_header_is_plain_msgpack);
    tcase_add_test(tcase, unknown_fields_are_skipped_and_absent_ones_are_empty);
    tcase_add_loop_test(tcase, malformed_messages_are_refused, 0, G_N_ELEMENTS(malformed));
    tcase_add_loop_test(tcase, millions_of_values_and_deep_nesting_are_refused, 0, 2);
    tcase_add_test(tcase, damaged_messages_are_read_or_refused_but_never_crash);
    tcase_add_test(tcase, a_plan_of_a_newer_format_is_refused);
    return suite;
}
