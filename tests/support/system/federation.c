#include "tests/support/system/federation.h"

#include "tests/support/data/gaussian_blobs.h"

static void add_member(const char *name, const char *options)
{
    command_run(0, "flexpsctl members key %s.key", name);
    command_run(0, "flexpsctl members add members.json %s %s.key.pub %s", name, name, options);
}

void federation_prepare(void)
{
    for (unsigned i = 0; i < FEDERATION_SIZE; i++) {
        add_member(test_format("r%u", i), test_format("--role replica --url ipc://r%u.sock", i));
        add_member(test_format("s%u", i), "--role site");
        gaussian_blobs_write(test_format("s%u.csv", i), 400, "abcd");
    }
    add_member("ada", "--role submitter");
    test_write("job.json",
               gaussian_blobs_job("linear",
                                  "'input': {'dataset': 'd'}, 'test': {'holdout_every': 4}, "
                                  "'iterations': 6, 'aggregate': {'rule': 'clipped'}, "
                                  "'federation': {'candidates': 'mean', 'leader_seconds': 0.3, "
                                  "'grace_seconds': 60}"));
}

void federation_start_replica(struct federation *federation, unsigned index, const char *program)
{
    federation->replicas[index] = command_start(
        "%s --members members.json --key r%u.key --state-dir r%u", program, index, index);
    command_await_text(federation->replicas[index], "listening on");
}

void federation_start_site(struct federation *federation, unsigned index)
{
    federation->sites[index] = command_start(
        "flexps-worker --members members.json --key s%u.key --state-dir s%u --dataset d=s%u.csv",
        index, index, index);
}

struct federation federation_start(const char *fault)
{
    struct federation federation;
    federation_prepare();
    for (unsigned i = 0; i < FEDERATION_SIZE; i++)
        federation_start_replica(
            &federation, i,
            fault == NULL || i != FEDERATION_BYZANTINE
                ? "flexps-server"
                : test_format("LIE=%s ACCOMPLICE=s0.key tests/system/federation/byzantine_replica",
                              fault));
    for (unsigned i = 0; i < FEDERATION_SIZE; i++)
        federation_start_site(&federation, i);
    return federation;
}

json_t *federation_await_rounds(const char *id, double rounds)
{
    json_t *summary = NULL;
    AWAIT((summary = system_json(command_run(0, "flexpsctl show %s --json " MEMBER, id)->out),
           fps_json_number_at(summary, "rounds") >= rounds));
    return summary;
}

static bool has_tree(const char *folder, const json_t *summary)
{
    const char *tree = test_format("%s/trees/%s", folder, fps_json_text_at(summary, "id"));
    if (!g_file_test(test_format("%s/tree.log", tree), G_FILE_TEST_EXISTS))
        return false;
    json_t *seen = system_json(command_run(0, "flexpsctl tree %s --json", tree)->out);
    const json_t *head = system_json_find(fps_json_at(seen, "nodes"), "fate", "head");
    return json_equal(fps_json_at(seen, "job.federation"), fps_json_at(summary, "federation")) &&
           json_is_true(fps_json_at(head, "kept"));
}

void federation_await_trees(const json_t *summary, const char *folders)
{
    g_auto(GStrv) names = g_strsplit(folders, " ", -1);
    for (char **name = names; *name != NULL; name++)
        AWAIT(has_tree(*name, summary));
}
