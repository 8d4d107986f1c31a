/* What the soak does to its cluster. */
#include "tests/support/system/disk.h"
#include "tests/system/soak/soak.h"

#include <signal.h>
#include <unistd.h>

/* Every fault draws the same numbers, so that later ones do not depend on what it finds. */
struct draw {
    double target, manner;
};

static const char *filler_of(const struct soak *soak)
{
    return test_format("%s/filler", soak->cluster.state_dir);
}

static size_t pick(double share, size_t count)
{
    return (size_t)(share * (double)count);
}

/* Two in three go to a server. */
static void send_signal(struct soak *soak, struct draw draw)
{
    static const int numbers[] = {SIGKILL, SIGKILL, SIGKILL, SIGTERM, SIGTERM,
                                  SIGINT,  SIGSTOP, SIGSTOP, SIGHUP,  SIGUSR1};
    size_t index = draw.target < 2.0 / 3
                       ? pick(draw.target, 3)
                       : FIRST_WORKER + pick(draw.target * 3 - 2, DAEMONS - FIRST_WORKER);
    int number = numbers[pick(draw.manner, G_N_ELEMENTS(numbers))];
    soak_log("%s to %s", g_strsignal(number), soak->daemons[index].name);
    daemon_signal(&soak->daemons[index], number);
}

static void fill_disk(struct soak *soak, G_GNUC_UNUSED struct draw draw)
{
    if (!soak->has_small_disk)
        return;
    soak_log("filling the disk");
    soak->is_disk_full = true;
    disk_fill(filler_of(soak));
}

/* A file below the folder that is named by its digest, or NULL. */
static const char *pick_file(const char *folder, double share)
{
    g_auto(GStrv) paths = disk_files(folder);
    g_autoptr(GPtrArray) named = g_ptr_array_new();
    for (char **path = paths; *path != NULL; path++)
        if (g_regex_match_simple("[/-][0-9a-f]{64}$", *path, 0, 0))
            g_ptr_array_add(named, *path);
    return named->len > 0 ? test_format("%s", (char *)named->pdata[pick(share, named->len)]) : NULL;
}

static void damage(const struct soak *soak, const char *folder, struct draw draw)
{
    const char *path =
        pick_file(test_format("%s/%s", soak->cluster.state_dir, folder), draw.target);
    if (path != NULL && disk_flip(path, draw.manner, 4))
        soak_log("damaged %s", path);
}

static void damage_table(struct soak *soak, struct draw draw)
{
    damage(soak, "tables", draw);
}

/* Nothing has the time to notice. */
static void damage_table_and_crash(struct soak *soak, struct draw draw)
{
    const char *folder = test_format("%s/tables/%s@admin", soak->cluster.state_dir,
                                     table_client_name(soak->clients[pick(draw.target, TABLES)]));
    const char *path = disk_largest_file(folder);
    daemon_signal(&soak->daemons[COORDINATOR], SIGKILL);
    if (disk_flip(path, draw.manner, 4))
        soak_log("killed the coordinator, and damaged %s", path);
}

static void damage_job(struct soak *soak, struct draw draw)
{
    damage(soak, "checkpoints", draw);
}

static void damage_blob(struct soak *soak, struct draw draw)
{
    damage(soak, "store/blobs", draw);
}

static void damage_cache(G_GNUC_UNUSED struct soak *soak, struct draw draw)
{
    const char *path = pick_file("caches", draw.target);
    if (path != NULL && (draw.manner < 0.25  ? unlink(path) == 0
                         : draw.manner < 0.5 ? truncate(path, 16) == 0
                                             : disk_flip(path, draw.manner * 2 - 1, 4)))
        soak_log("damaged %s", path);
}

void faults_cause_one(struct soak *soak)
{
    static void (*const faults[])(struct soak *, struct draw) = {
        send_signal,  send_signal,           send_signal, send_signal,
        send_signal,  send_signal,           send_signal, fill_disk,
        fill_disk,    damage_table,          damage_job,  damage_blob,
        damage_cache, damage_table_and_crash};
    size_t index = fps_random_below(&soak->random, G_N_ELEMENTS(faults));
    struct draw draw;
    draw.target = fps_random_real(&soak->random);
    draw.manner = fps_random_real(&soak->random);
    faults[index](soak, draw);
}

void faults_end(struct soak *soak)
{
    for (struct daemon *daemon = soak->daemons; daemon < soak->daemons + DAEMONS; daemon++)
        if (daemon->is_frozen)
            daemon_signal(daemon, SIGCONT);
    if (soak->is_disk_full)
        ck_assert_int_eq(unlink(filler_of(soak)), 0);
    soak->is_disk_full = false;
}
