/* A federation whose replicas listen on tls+tcp. Each member's certificate is in NAME-tls. */
#include "tests/support/system/federation.h"
#include "tests/support/system/tls_cluster.h"

#include <netinet/in.h>
#include <string.h>

#define ADA MEMBER " --tls-dir ada-tls"
#define EVERYONE "r0 r1 r2 r3 s0 s1 s2 s3"

/* The socket stays bound, so that nobody else is given the port, and a listener can share it. */
static int reserve_port(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size_bytes = sizeof address;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    ck_assert(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
              bind(fd, (struct sockaddr *)&address, size_bytes) == 0 &&
              getsockname(fd, (struct sockaddr *)&address, &size_bytes) == 0);
    return ntohs(address.sin_port);
}

static void issue_all(const char *authority)
{
    command_run(0, "flexpsctl tls init %s", authority);
    g_auto(GStrv) names = g_strsplit(EVERYONE " ada", " ", -1);
    for (char **name = names; *name != NULL; name++) {
        const char *folder = test_format("%s-tls", *name);
        g_mkdir_with_parents(folder, 0700);
        tls_cluster_renew(authority,
                          **name == 'r'   ? "server"
                          : **name == 's' ? "worker"
                                          : "user",
                          folder);
    }
}

static const char *urls[FEDERATION_SIZE];

static void prepare(void)
{
    federation_prepare();
    g_autoptr(GString) members = g_string_new(test_read("members.json"));
    for (unsigned i = 0; i < FEDERATION_SIZE; i++) {
        urls[i] = test_format("tls+tcp://127.0.0.1:%d", reserve_port());
        ck_assert_uint_eq(g_string_replace(members, test_format("ipc://r%u.sock", i), urls[i], 0),
                          1);
    }
    test_write("members.json", members->str);
    issue_all("ca");
}

static void start_replica(struct federation *all, unsigned i)
{
    federation_start_replica(all, i, test_format("flexps-server --tls-dir r%u-tls", i));
}

static const char *site_line(unsigned i)
{
    return test_format("flexps-worker --members members.json --key s%u.key --state-dir s%u "
                       "--dataset d=s%u.csv --tls-dir s%u-tls",
                       i, i, i, i);
}

static void run_to_the_end(const char *output)
{
    json_t *summary =
        system_json(command_run(0, "flexpsctl run job.json --json --output %s " ADA, output)->out);
    ck_assert_double_gt(fps_json_number_at(summary, "metrics.test_accuracy"), 0.85);
    federation_await_trees(summary, EVERYONE);
}

static struct federation start_and_run_a_job(void)
{
    struct federation all;
    prepare();
    for (unsigned i = 0; i < FEDERATION_SIZE; i++)
        start_replica(&all, i);
    for (unsigned i = 0; i < FEDERATION_SIZE; i++)
        all.sites[i] = command_start("%s", site_line(i));
    run_to_the_end("before");
    return all;
}

/* The old authority is dropped at once, which closes every connection. No daemon restarts. */
START_TEST(a_job_runs_over_tls_before_and_after_all_certificates_are_replaced)
{
    start_and_run_a_job();
    issue_all("new-ca");
    for (unsigned i = 0; i < FEDERATION_SIZE; i++)
        AWAIT(tls_cluster_connects(urls[i], "ada-tls"));
    run_to_the_end("after");
}
END_TEST

START_TEST(a_replica_disconnects_a_revoked_site)
{
    struct federation all = start_and_run_a_job();
    command_run(0, "flexpsctl tls revoke ca s0-tls");
    command_run(0, "!cp ca/crl.pem r0-tls");
    command_await_text(all.replicas[0], "whose certificate is revoked");
    command_await_text(all.sites[0], "it refused our certificate as revoked");
}
END_TEST

START_TEST(a_member_without_the_right_certificate_is_told_why)
{
    struct federation all;
    prepare();
    const char *replica = "flexps-server --members members.json --key r0.key --state-dir r0";
    assert_refused(78, "needs a certificate", "%s", replica);
    assert_refused(78, "--role server", "%s --tls-dir s0-tls", replica);
    assert_refused(6, "needs a certificate", "flexpsctl jobs " MEMBER);
    for (unsigned i = 0; i < FEDERATION_SIZE; i++)
        start_replica(&all, i);
    command_run(0, "flexpsctl jobs " ADA);
    command_run(0, "flexpsctl tls init other-ca");
    tls_cluster_renew("other-ca", "user", "ada-tls");
    tls_cluster_renew("other-ca", "worker", "s0-tls");
    assert_refused(6, "from another authority", "flexpsctl jobs " ADA);
    struct command *site = command_start("%s", site_line(0));
    command_await_text(site, "from another authority");
    command_stop(site);
}
END_TEST

START_TEST(a_replica_with_another_authoritys_certificate_is_named_in_the_logs)
{
    struct federation all;
    prepare();
    command_run(0, "flexpsctl tls init other-ca");
    tls_cluster_renew("other-ca", "server", "r3-tls");
    for (unsigned i = 0; i < FEDERATION_SIZE; i++) {
        start_replica(&all, i);
        command_start("%s", site_line(i));
    }
    command_run(0, "flexpsctl run job.json " ADA);
    command_await_text(all.replicas[0], "replica r3: not authorized");
    command_await_text(all.replicas[0], "its certificate is from another authority");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("federation_tls");
    TCase *running = system_case(suite, "running");
    tcase_add_test(running, a_job_runs_over_tls_before_and_after_all_certificates_are_replaced);
    TCase *refusing = system_case(suite, "refusing");
    tcase_add_test(refusing, a_member_without_the_right_certificate_is_told_why);
    tcase_add_test(refusing, a_replica_with_another_authoritys_certificate_is_named_in_the_logs);
    tcase_add_test(refusing, a_replica_disconnects_a_revoked_site);
    return suite;
}
