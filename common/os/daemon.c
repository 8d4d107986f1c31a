#include <config.h>

#include "common/base/log.h"
#include "common/os/daemon.h"
#include "common/os/memory/out_of_memory.h"

#include "common/base/parallel.h"
#include <locale.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_FLAGS = 24
};

struct arguments {
    char *config_path;
    gboolean check, version;
    GStrv values[MAX_FLAGS];
    gboolean switches[MAX_FLAGS];
};

static const struct fps_setting *setting_of(const struct fps_daemon *daemon, size_t flag)
{
    const struct fps_setting *setting = daemon->settings;
    while (strcmp(setting->name, daemon->flags[flag].key) != 0)
        setting++;
    return setting;
}

static bool read_command_line(const struct fps_daemon *daemon, char **argv,
                              struct arguments *arguments, GError **error)
{
    GOptionEntry entries[MAX_FLAGS + 4] = {
        {"config", 0, 0, G_OPTION_ARG_FILENAME, &arguments->config_path,
         "read settings from this JSON file", "FILE"},
    };
    size_t count = 1;
    for (size_t i = 0; daemon->flags[i].name != NULL; i++) {
        const struct fps_flag *flag = &daemon->flags[i];
        bool takes_value = flag->placeholder != NULL;
        entries[count++] = (GOptionEntry){
            .long_name = flag->name,
            .arg = takes_value ? G_OPTION_ARG_FILENAME_ARRAY : G_OPTION_ARG_NONE,
            .arg_data =
                takes_value ? (void *)&arguments->values[i] : (void *)&arguments->switches[i],
            .description = setting_of(daemon, i)->help,
            .arg_description = flag->placeholder,
        };
    }
    entries[count++] = (GOptionEntry){"check-config",
                                      0,
                                      0,
                                      G_OPTION_ARG_NONE,
                                      &arguments->check,
                                      "check the settings, print them and exit",
                                      NULL};
    entries[count] = (GOptionEntry){
        "version", 0, 0, G_OPTION_ARG_NONE, &arguments->version, "print the version and exit",
        NULL};

    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, daemon->summary);
    g_option_context_add_main_entries(context, entries, NULL);
    g_auto(GStrv) rest = g_strdupv(argv);
    if (!g_option_context_parse_strv(context, &rest, error))
        return fps_error_recode(error, FPS_INVALID);
    return rest[1] == NULL ||
           fps_fail(error, FPS_INVALID, "unexpected argument \"%s\"; see --help", rest[1]);
}

/* A flag that is repeated gives a list to a setting that takes one; otherwise the last wins. */
static json_t *flag_value(const struct fps_setting *setting, const char *const *texts)
{
    const char *last = texts[g_strv_length((char **)texts) - 1];
    if (strstr(setting->type->schema, "\"array\"") != NULL) {
        json_t *list = json_array();
        for (; *texts != NULL; texts++)
            json_array_append_new(list, json_string(*texts));
        return list;
    }
    bool numeric = setting->type == &fps_type_count || setting->type == &fps_type_real;
    json_t *number = numeric ? json_loads(last, JSON_DECODE_ANY, NULL) : NULL;
    return number != NULL ? number : json_string(last);
}

static bool apply_flags(const struct fps_daemon *daemon, const struct arguments *arguments,
                        json_t *root, const char **keys, GError **error)
{
    for (size_t i = 0; daemon->flags[i].name != NULL; i++) {
        const struct fps_flag *flag = &daemon->flags[i];
        const char *inherited[] = {flag->environment != NULL ? g_getenv(flag->environment) : NULL,
                                   NULL};
        const char *const *texts = (const char *const *)arguments->values[i];
        if (texts == NULL && inherited[0] != NULL && *inherited[0] != '\0')
            texts = inherited;
        if (texts == NULL && !arguments->switches[i])
            continue;
        json_t *value = texts != NULL ? flag_value(setting_of(daemon, i), texts) : json_true();
        if (!fps_settings_override(root, flag->key, value, error))
            return false;
        *keys++ = flag->key;
    }
    return true;
}

static void apply_credential(json_t *root, const char *key, const char *name, bool whole_folder)
{
    const char *folder = g_getenv("CREDENTIALS_DIRECTORY");
    g_autofree char *path = folder != NULL ? g_build_filename(folder, name, NULL) : NULL;
    if (path != NULL && json_object_get(root, key) == NULL && g_file_test(path, G_FILE_TEST_EXISTS))
        json_object_set_new(root, key, fps_json_text(whole_folder ? folder : path));
}

static bool read_settings(const struct fps_daemon *daemon, const struct arguments *arguments,
                          void *config, GError **error)
{
    const char *path = arguments->config_path;
    g_autoptr(json_t) root = path != NULL ? fps_settings_load(path, error) : json_object();
    const char *keys[MAX_FLAGS + 1] = {NULL};
    if (root == NULL || !apply_flags(daemon, arguments, root, keys, error))
        return false;
    apply_credential(root, "token_file", FPS_TOKEN_CREDENTIAL, false);
    apply_credential(root, "tls_dir", FPS_TLS_CREDENTIAL, true);
    g_autofree char *absolute = path != NULL ? g_canonicalize_filename(path, NULL) : NULL;
    g_autofree char *folder = path != NULL ? g_path_get_dirname(absolute) : NULL;
    if (fps_settings_parse(daemon->settings, root, &(struct fps_setting_origin){"", folder, keys},
                           config, error))
        return true;
    return path != NULL && fps_fail_within(error, "%s: ", path);
}

static void print_config(const struct fps_daemon *daemon, const void *config)
{
    g_autoptr(json_t) settings = fps_settings_dump(daemon->settings, config);
    g_autofree char *text = fps_json_pretty(settings);
    puts(text);
}

/* The daemon that is serving. */
static struct {
    const struct fps_daemon *daemon;
    const struct arguments *arguments;
    void *config;
} serving;

static void apply_changes(const struct fps_daemon *daemon, const void *fresh)
{
    g_autoptr(json_t) before = fps_settings_dump(daemon->settings, serving.config);
    g_autoptr(json_t) after = fps_settings_dump(daemon->settings, fresh);
    for (const struct fps_setting *setting = daemon->settings; setting->name != NULL; setting++) {
        json_t *old = json_object_get(before, setting->name);
        json_t *value = json_object_get(after, setting->name);
        if (old == value || json_equal(old, value))
            continue;
        if (!g_strv_contains(daemon->reloadable, setting->name)) {
            fps_log("%s has changed, which takes effect only after a restart", setting->name);
            continue;
        }
        G_STRUCT_MEMBER(_Atomic uint64_t, serving.config, setting->offset) =
            G_STRUCT_MEMBER(_Atomic uint64_t, fresh, setting->offset);
        fps_log("%s is now %.15g", setting->name, json_number_value(value));
    }
}

static void reload(const struct fps_daemon *daemon)
{
    g_autofree void *fresh = g_malloc0(daemon->config_bytes);
    g_autoptr(GError) error = NULL;
    if (read_settings(daemon, serving.arguments, fresh, &error) &&
        daemon->apply_defaults(fresh, &error)) {
        apply_changes(daemon, fresh);
        fps_log("reloaded its settings");
    } else {
        g_assert(error != NULL);
        fps_log("keeping its settings: %s", error->message);
    }
    daemon->clear(fresh);
    fps_settings_clear(daemon->settings, fresh);
}

/* The others mean nothing to a daemon, and would kill it. They are taken and dropped. */
static sigset_t awaited_signals(void)
{
    static const int numbers[] = {SIGINT,  SIGTERM, SIGHUP,  SIGUSR1,
                                  SIGUSR2, SIGALRM, SIGPIPE, SIGXFSZ};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
        sigaddset(&signals, numbers[i]);
    return signals;
}

int fps_daemon_main(const struct fps_daemon *daemon, char **argv, int (*serve)(const void *config))
{
    fps_process_start(daemon->name);
    /* With one arena, any thread reuses what another has freed. With more, each may come to keep a
     * round's buffers, and no estimate of memory would hold. */
    mallopt(M_ARENA_MAX, 1);
    sigset_t signals = awaited_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    umask(0077); /* nothing that a daemon creates is open to others, even for a moment */

    struct arguments arguments = {0};
    g_autofree void *config = g_malloc0(daemon->config_bytes);
    g_autoptr(GError) error = NULL;
    int status = EXIT_SUCCESS;
    if (!read_command_line(daemon, argv, &arguments, &error) ||
        !(arguments.version || (read_settings(daemon, &arguments, config, &error) &&
                                daemon->apply_defaults(config, &error)))) {
        fps_log("%s", error->message);
        status = FPS_EXIT_BAD_CONFIG;
    } else if (arguments.version) {
        printf("%s %s\n", daemon->name, PACKAGE_VERSION);
    } else if (arguments.check) {
        print_config(daemon, config);
    } else {
        serving.daemon = daemon;
        serving.arguments = &arguments;
        status = serve(serving.config = config);
        serving.arguments = NULL;
    }
    daemon->clear(config);
    fps_settings_clear(daemon->settings, config);
    g_free(arguments.config_path);
    for (size_t i = 0; i < MAX_FLAGS; i++)
        g_strfreev(arguments.values[i]);
    return status;
}

void fps_process_start(const char *program)
{
    g_set_prgname(program);
    /* Text is UTF-8 and numbers have a point, whatever the user's locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
    /* Every round allocates and frees megabytes. Kept on the heap, they are not faulted in anew.
     * Each arena keeps as much, so a small machine can afford less, and one for each core will do.
     */
    int kept_bytes = (int)MIN(fps_machine_memory_bytes() / 64, 128 << 20);
    mallopt(M_MMAP_THRESHOLD, kept_bytes / 4);
    mallopt(M_TRIM_THRESHOLD, kept_bytes);
    mallopt(M_ARENA_MAX, (int)fps_core_count());
    fps_out_of_memory_start();
    /* Under a sanitizer nothing else initializes glibc's allocator, and two threads must not race
     * to do so. */
    fps_process_trim();
}

void fps_process_trim(void)
{
    malloc_trim(0);
}

bool fps_process_await_stop(int timeout_ms)
{
    sigset_t signals = awaited_signals();
    struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000L};
    int number = sigtimedwait(&signals, NULL, &timeout);
    if (number == SIGHUP && serving.arguments != NULL)
        reload(serving.daemon);
    return number == SIGINT || number == SIGTERM;
}
