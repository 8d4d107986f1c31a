/* Bash completion, as the shell calls it when Tab is pressed at the end of a line. */
#include "tests/support/system/jobs.h"

#define LIBRARY "/usr/share/bash-completion/bash_completion"

static const char *completions(const char *line)
{
    const char *script =
        test_write("complete.bash", "PATH=$1:$PATH; . " LIBRARY "; . \"$2\"\n"
                                    "COMP_LINE=$3 COMP_POINT=${#3}; read -ra COMP_WORDS <<<\"$3\"\n"
                                    "[[ $3 == *' ' ]] && COMP_WORDS+=('')\n"
                                    "COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _flexps 2>/dev/null; "
                                    "echo -n \"${COMPREPLY[*]}\"\n");
    const char *out = command_run(0, "!bash %s %s %s '%s'", script, test_build_path("."),
                                  test_source_path("conf/completion.bash"), line)
                          ->out;
    system_reap_orphans(); /* bash does not wait for <(...) */
    return out;
}

START_TEST(commands_options_and_choices_are_offered)
{
    ck_assert_str_eq(completions("flexpsctl rep"), "report reproduce");
    ck_assert_str_eq(completions("flexpsctl --json prune --ol"), "--older-than");
    ck_assert_str_eq(completions("flexpsctl generate "), "graph ratings corpus table series");
    ck_assert_str_eq(completions("flexpsctl history --state f"), "failed");
    ck_assert_str_eq(completions("flexpsctl tls issue ca ada --role w"), "worker");
    ck_assert_str_eq(completions("flexps-server --met"), "--metrics");
}
END_TEST

START_TEST(job_names_are_offered_with_shell_quoting)
{
    command_run(0, "flexpsctl run %s --local --output out --set 'name=t$(touch ran)'", job_tiny());
    ck_assert_str_eq(completions("flexpsctl show --local t"), "t\\$\\(touch\\ ran\\)");
    ck_assert(!g_file_test("ran", G_FILE_TEST_EXISTS));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("completion");
    const struct test_skip *skip = test_lacks_package("bash-completion", LIBRARY);
    TCase *tcase = system_case(suite, "completion");
    test_add_unless(skip, tcase, commands_options_and_choices_are_offered);
    test_add_unless(skip, tcase, job_names_are_offered_with_shell_quoting);
    return suite;
}
