#include "ctl/options.h"

#include <math.h>
#include <string.h>

#define GLOBAL_OPTIONS "server token-file tls-dir state-dir json"

#define OPTION(name, kind, field, placeholder, help)                                               \
    {                                                                                              \
        name, G_OPTION_ARG_##kind, offsetof(struct fps_options, field), placeholder, help          \
    }

static const struct option {
    const char *name; /* a suffix after ":" tells two options of one name apart */
    GOptionArg kind;  /* values are taken as bytes, whatever the locale */
    size_t offset;
    const char *placeholder, *help;
} options[] = {
    OPTION("output", FILENAME, output, "PATH", "where to write"),
    OPTION("set", FILENAME_ARRAY, set, "KEY=VALUE", "override a key of the job file"),
    OPTION("detach", NONE, detach, NULL, "print the job's id and return"),
    OPTION("timeout", FILENAME, timeout, "SECONDS",
           "give up after this long; run also cancels the job"),
    OPTION("local", NONE, local, NULL, "use this machine and its state folder, not a cluster"),
    OPTION("slurm", NONE, slurm, NULL, "start a cluster for this run under Slurm"),
    OPTION("slurm-option", FILENAME_ARRAY, slurm_option, "OPTION",
           "give this to salloc, as in --slurm-option=--time=30"),
    OPTION("workers", FILENAME, workers, "N", "workers to start; the job's min_workers by default"),
    OPTION("threads", FILENAME, threads, "N",
           "threads of each; local ones share all cores by default"),
    OPTION("plugin-dir", FILENAME, plugin_dir, "DIR", "where those workers find plug-ins"),
    OPTION("dataset", FILENAME_ARRAY, dataset, "SITE=PATH",
           "a site of a federated job on this machine, and its data"),
    OPTION("memory", FILENAME, memory, "MIB",
           "the most memory for data; the rest is spilled to disk"),
    OPTION("top", FILENAME, top, "N", "list each user's best N unseen items"),
    OPTION("probabilities", NONE, probabilities, NULL,
           "print the probability of each class, not the likeliest"),
    OPTION("header", NONE, header, NULL, "print a line of column names first"),
    OPTION("follow", NONE, follow, NULL, "keep printing events as they come"),
    OPTION("follow:backup", NONE, follow, NULL, "keep the copy up to date until stopped"),
    OPTION("force", NONE, force, NULL, "promote a copy although it lacks files"),
    OPTION("follow:file", FILENAME, follow_path, "FILE",
           "read this file as it grows, in place of stdin"),
    OPTION("name", FILENAME, name, "TEXT", "only runs of this name"),
    OPTION("app", FILENAME, app, "APP", "only runs of this app"),
    OPTION("state", FILENAME, state, "STATE", "queued, running, succeeded, failed or cancelled"),
    OPTION("since", FILENAME, since, "DATE",
           "only runs from this day or time on, as in 2026-01-31"),
    OPTION("until", FILENAME, until, "DATE", "only runs up to this day or time"),
    OPTION("older-than", FILENAME, older_than, "AGE",
           "remove runs that ended this long ago, as in 30d or 12h"),
    OPTION("max-size", FILENAME, max_size, "SIZE",
           "remove the oldest runs until the rest fit, as in 50G"),
    OPTION("unfetched", NONE, unfetched, NULL, "also remove results that nobody has fetched"),
    OPTION("dry-run", NONE, dry_run, NULL, "only list what would be removed"),
    OPTION("repair", NONE, repair, NULL,
           "repair what can be, and set the other damaged files aside"),
    OPTION("config-dir", FILENAME, config_dir, "DIR", "where server.json and worker.json are"),
    OPTION("credstore", FILENAME, credstore, "DIR", "where the units' credentials are"),
    OPTION("scale", FILENAME, scale, "N", "graph: up to 2^N vertices; 14 by default"),
    OPTION("degree", FILENAME, degree, "N", "graph: edges drawn for each vertex; 16"),
    OPTION("directed", NONE, directed, NULL, "graph: do not write each edge both ways"),
    OPTION("users", FILENAME, users, "N", "ratings: how many users; 2000"),
    OPTION("items", FILENAME, items, "N", "ratings: how many items; 1000"),
    OPTION("ratings", FILENAME, ratings, "N", "ratings: how many in all; 600000"),
    OPTION("rank", FILENAME, rank, "N", "ratings: the planted rank; 8"),
    OPTION("noise", FILENAME, noise, "X",
           "the noise's standard deviation; 0.5 for ratings, 0.25 for a table or series"),
    OPTION("documents", FILENAME, documents, "N", "corpus: how many documents; 2000"),
    OPTION("words", FILENAME, words, "N", "corpus: the size of the vocabulary; 5000"),
    OPTION("topics", FILENAME, topics, "N", "corpus: planted topics; 10"),
    OPTION("length", FILENAME, length, "N", "corpus: mean words in a document; 100"),
    OPTION("records", FILENAME, records, "N", "table, series: how many records; 10000"),
    OPTION("features", FILENAME, features, "N", "table: how many features; 20"),
    OPTION("classes", FILENAME, classes, "N", "table: how many classes, or 0 for numbers; 2"),
    OPTION("nonzeros", FILENAME, nonzeros, "N",
           "table: write LIBSVM with N features in a record, not CSV"),
    OPTION("site", FILENAME, site, "K/N", "table: the records of the Kth of N federated sites"),
    OPTION("drift", FILENAME, drift, "DRIFT", "series: none, gradual or abrupt"),
    OPTION("seed", FILENAME, seed, "N", "the same seed gives the same data; 1 by default"),
    OPTION("type", FILENAME, type, "TYPE", "float32, float64 or int64"),
    OPTION("limit", FILENAME, limit, "MIB", "the memory limit of a table that load creates"),
    OPTION("role", FILENAME, role, "ROLE",
           "server, worker, user, admin, replica, site or submitter"),
    OPTION("role:user", FILENAME, role, "ROLE", "user, worker or admin"),
    OPTION("uid", FILENAME, uid, "UID", "the account by which the user is known over ipc"),
    OPTION("weight", FILENAME, weight, "W", "the user's part of the workers' time; 1 by default"),
    OPTION("max-jobs", FILENAME, max_jobs, "N", "the most unfinished jobs; 0 for no limit"),
    OPTION("max-bytes", FILENAME, max_bytes, "SIZE",
           "the most stored data and table rows, as in 50G; 0 for no limit"),
    OPTION("user", FILENAME, user, "USER", "remove only this user's runs"),
    OPTION("write", NONE, write, NULL, "also let the user push to the table, or cancel the job"),
    OPTION("revoke", NONE, revoke, NULL, "take the share back"),
    OPTION("url", FILENAME, url, "URL", "where the replica listens"),
    OPTION("members", FILENAME, members, "FILE", "the membership file of a federation"),
    OPTION("key", FILENAME, key, "FILE", "your secret key, as one of those members"),
    OPTION("days", FILENAME, days, "N", "how long it is valid; 730, or 7300 for an authority"),
    OPTION("server", FILENAME, server, "URL",
           "the server; $FLEXPS_SERVER or the installed one by default"),
    OPTION("token-file", FILENAME, token_file, "FILE",
           "your token, which tcp needs; $FLEXPS_TOKEN_FILE by default"),
    OPTION("tls-dir", FILENAME, tls_dir, "DIR",
           "a certificate for tls+tcp; $FLEXPS_TLS_DIR by default"),
    OPTION("state-dir", FILENAME, state_dir, "DIR",
           "where local runs keep their store and history"),
    OPTION("json", NONE, json, NULL, "print JSON, errors included"),
};

static const char *typed_name(const struct option *option)
{
    g_autofree char *name = g_strndup(option->name, strcspn(option->name, ":"));
    return g_intern_string(name);
}

GOptionContext *fps_options_new_context(fps_ctl *ctl, const char *usage, const char *names)
{
    g_autofree char *all = g_strconcat(names, " ", GLOBAL_OPTIONS, NULL);
    g_auto(GStrv) taken = g_strsplit(all, " ", -1);
    GOptionEntry entries[G_N_ELEMENTS(options) + 1] = {{0}};
    GOptionEntry *entry = entries;
    for (const struct option *option = options; option < options + G_N_ELEMENTS(options); option++)
        if (g_strv_contains((const char *const *)taken, option->name))
            *entry++ = (GOptionEntry){typed_name(option),
                                      0,
                                      0,
                                      option->kind,
                                      G_STRUCT_MEMBER_P(&ctl->options, option->offset),
                                      option->help,
                                      option->placeholder};
    GOptionContext *context = g_option_context_new(usage);
    g_option_context_add_main_entries(context, entries, NULL);
    return context;
}

void fps_options_clear(fps_ctl *ctl)
{
    for (const struct option *option = options; option < options + G_N_ELEMENTS(options);
         option++) {
        if (option->kind == G_OPTION_ARG_FILENAME)
            g_clear_pointer(&G_STRUCT_MEMBER(char *, &ctl->options, option->offset), g_free);
        else if (option->kind == G_OPTION_ARG_FILENAME_ARRAY)
            g_strfreev(G_STRUCT_MEMBER(char **, &ctl->options, option->offset));
    }
    g_strfreev(ctl->arguments);
}

json_t *fps_options_given(const fps_ctl *ctl, const char *names)
{
    g_auto(GStrv) wanted = g_strsplit(names, " ", -1);
    json_t *given = json_object();
    for (const struct option *option = options; option < options + G_N_ELEMENTS(options);
         option++) {
        const void *field = G_STRUCT_MEMBER_P(&ctl->options, option->offset);
        if (!g_strv_contains((const char *const *)wanted, option->name))
            continue;
        if (option->kind == G_OPTION_ARG_NONE && *(const gboolean *)field) {
            json_object_set_new(given, option->name, json_true());
        } else if (option->kind == G_OPTION_ARG_FILENAME && *(char *const *)field != NULL) {
            json_t *value = json_loads(*(char *const *)field, JSON_DECODE_ANY, NULL);
            json_object_set_new(given, option->name,
                                value != NULL ? value : fps_json_text(*(char *const *)field));
        }
    }
    return given;
}

bool fps_option_count(const char *name, const char *text, uint64_t min, uint64_t max,
                      uint64_t *value, GError **error)
{
    return text == NULL || g_ascii_string_to_unsigned(text, 10, min, max, value, NULL) ||
           fps_fail(error, FPS_INVALID,
                    "--%s: expected a whole number from %" G_GUINT64_FORMAT " to %" G_GUINT64_FORMAT
                    ", not \"%s\"",
                    name, min, max, text);
}

bool fps_option_folder(const char *name, const char *path, GError **error)
{
    return path == NULL || g_file_test(path, G_FILE_TEST_IS_DIR) ||
           fps_fail(error, FPS_INVALID, "--%s: %s is not a folder", name, path);
}

bool fps_option_timeout(const fps_ctl *ctl, double *seconds, GError **error)
{
    const char *text = ctl->options.timeout;
    char *end = NULL;
    *seconds = text != NULL ? g_ascii_strtod(text, &end) : INFINITY;
    return text == NULL || (end != text && *end == '\0' && *seconds >= 0) ||
           fps_fail(error, FPS_INVALID, "--timeout: expected a number of seconds, not \"%s\"",
                    text);
}

struct unit {
    const char *name;
    double factor;
};

static const struct unit ages[] = {{"s", 1}, {"h", 3600}, {"d", 86400}, {"w", 604800}, {0}};
static const struct unit sizes[] = {
    {"B", 1},        {"K", 1e3}, {"KB", 1e3}, {"KiB", 0x1p10}, {"M", 1e6},  {"MB", 1e6},
    {"MiB", 0x1p20}, {"G", 1e9}, {"GB", 1e9}, {"GiB", 0x1p30}, {"T", 1e12}, {"TB", 1e12},
    {"TiB", 0x1p40}, {0}};

/* NaN unless `text` is a number and one of the units. */
static double read_quantity(const char *text, const struct unit *units)
{
    char *end = NULL;
    double number =
        g_ascii_isdigit(*text) && strpbrk(text, "xX") == NULL ? g_ascii_strtod(text, &end) : NAN;
    for (; end != NULL && units->name != NULL; units++)
        if (g_ascii_strcasecmp(end + strspn(end, " "), units->name) == 0)
            return number * units->factor;
    return NAN;
}

bool fps_option_age(const char *name, const char *text, double *seconds, GError **error)
{
    *seconds = read_quantity(text, ages);
    return !isnan(*seconds) ||
           fps_fail(error, FPS_INVALID,
                    "--%s: expected a number and s, h, d or w, as in 30d, not \"%s\"", name, text);
}

bool fps_option_size(const char *name, const char *text, uint64_t *size_bytes, GError **error)
{
    double size = text != NULL && strcmp(text, "0") != 0 ? read_quantity(text, sizes) : 0;
    if (isnan(size))
        return fps_fail(
            error, FPS_INVALID,
            "--%s: expected a size with its unit, such as 500M, 50G or 2TiB, not \"%s\"", name,
            text);
    *size_bytes = (uint64_t)fmin(size, 0x1p62);
    return true;
}

static const char *flag_or_environment(const char *flag, const char *variable)
{
    const char *value = flag != NULL ? flag : g_getenv(variable);
    return value != NULL && (flag != NULL || *value != '\0') ? value : NULL;
}

struct fps_ctl_target fps_ctl_target(const fps_ctl *ctl)
{
    return (struct fps_ctl_target){
        flag_or_environment(ctl->options.server, "FLEXPS_SERVER"),
        flag_or_environment(ctl->options.token_file, "FLEXPS_TOKEN_FILE"),
        flag_or_environment(ctl->options.tls_dir, "FLEXPS_TLS_DIR")};
}

char *fps_site_name(const char *option)
{
    return g_strndup(option, strcspn(option, "="));
}

const char *fps_site_path(const char *option)
{
    return strchr(option, '=') + 1;
}
