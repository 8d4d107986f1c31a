#include "tests/support/system/plugins.h"

#include <string.h>

const char *plugins_install(const char *folder)
{
    static const char *const files[] = {"plugins/labels.so", "plugins/medoid.so",
                                        "tests/plugins/trial.so", "tests/plugins/newer.so",
                                        "tests/plugins/nameless.so"};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autofree char *contents = NULL;
        size_t size_bytes = 0;
        g_autoptr(GError) error = NULL;
        assert_ok(g_file_get_contents(test_build_path(files[i]), &contents, &size_bytes, &error),
                  error);
        test_write_bytes(test_format("%s%s", folder, strrchr(files[i], '/')), contents, size_bytes);
    }
    return folder;
}

struct command *plugins_start_worker(struct cluster *cluster, const char *folder, unsigned threads,
                                     const char *cgroup)
{
    unsigned number = ++cluster->worker_count;
    return cluster->workers[number - 1] = command_launch(
               (struct test_launch){.cgroup = cgroup},
               test_format("TRIAL_SECRET=1 flexps-worker --server %s --name w%u --threads %u "
                           "--cache-dir cache-w%u --plugin-dir %s",
                           cluster->url, number, threads, number, folder));
}

struct cluster plugins_start_cluster(unsigned workers, unsigned threads)
{
    const char *folder = plugins_install("plugins");
    struct cluster cluster = cluster_start(0, NULL);
    while (cluster.worker_count < workers)
        plugins_start_worker(&cluster, folder, threads, NULL);
    cluster_await_workers(&cluster, workers);
    return cluster;
}

const char *plugins_job(const char *name, const char *edges)
{
    test_write(test_format("%s.txt", name), edges);
    return test_write(test_format("%s.json", name),
                      test_format("{\"app\": \"plugin\", \"input\": {\"path\": \"%s.txt\"}, "
                                  "\"iterations\": 3, \"params\": {\"name\": \"%s\"}}",
                                  name, name));
}
