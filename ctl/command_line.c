#include <config.h>

#include "ctl/command_line.h"

#include "common/base/text.h"
#include "ctl/options.h"

#include <stdio.h>
#include <stdlib.h>

#define RUN_OPTIONS                                                                                \
    "output set detach timeout local slurm slurm-option workers threads plugin-dir memory dataset"

static const struct fps_command commands[] = {
    {"run", "JOB", RUN_OPTIONS " members key", fps_command_run,
     "run a job and write its output folder"},
    {"check", "JOB", "set memory dataset workers threads", fps_command_check,
     "validate a job, read its input and show the plan"},
    {"predict", "DIR FILE", "top probabilities header set memory", fps_command_predict,
     "apply the model in an output folder to new records"},
    {"report", "DIR", "", fps_command_report, "write report.html into an output folder"},
    {"stream", "JOB", "follow:file output set timeout local workers threads memory",
     fps_command_stream, "forecast from records as they come, and keep learning from them"},
    {"jobs", "", "local members key", fps_command_jobs, "list jobs"},
    {"show", "ID", "local members key", fps_command_show, "show a job's summary so far"},
    {"wait", "ID", "timeout members key", fps_command_wait, "wait for a job to end"},
    {"cancel", "ID", "members key", fps_command_cancel, "cancel a job"},
    {"resume", "ID", "", fps_command_resume, "have a failed job go on from its checkpoint"},
    {"fetch", "ID", "output local members key", fps_command_fetch,
     "write the output folder of a job that has succeeded"},
    {"events", "[ID]", "follow local", fps_command_events,
     "list what happened, and why units moved"},
    {"history", "[ID ID]", "local name app state since until", fps_command_history,
     "list recorded runs, or compare two"},
    {"reproduce", "ID-OR-BUNDLE", RUN_OPTIONS, fps_command_reproduce,
     "run a recorded job again, and compare the models"},
    {"export", "ID FILE", "local", fps_command_export,
     "write a bundle that reproduce runs anywhere"},
    {"prune", "", "local older-than max-size user unfetched dry-run timeout", fps_command_prune,
     "remove old runs, and what no run needs"},
    {"verify", "", "local repair", fps_command_verify, "check all that the coordinator has stored"},
    {"backup", "DIR", "follow:backup", fps_command_backup,
     "copy the running coordinator's state folder, or what has changed in it"},
    {"promote", "DIR", "force", fps_command_promote,
     "make a backup the coordinator's folder, and fence off the old coordinator"},
    {"doctor", "", "config-dir credstore", fps_command_doctor,
     "check addresses, tokens, certificates, versions and disks"},
    {"status", "", "", fps_command_status, "show the server"},
    {"workers", "", "", fps_command_workers, "list workers"},
    {"servers", "", "", fps_command_servers, "list the servers that hold shards"},
    {"top", "", "", fps_command_top, "watch jobs and workers live"},
    {"drain", "NAME", "timeout", fps_command_drain,
     "move a worker's units or a server's shards to others, and give it no more"},
    {"undrain", "NAME", "", fps_command_undrain,
     "let a drained worker or server take its share again"},
    {"tables", "[VERB] [TABLE] [FILE]", "type limit", fps_command_tables,
     "list the named tables; save one to FILE; load one from it; drop one"},
    {"users", "[VERB] [USER]", "output role:user uid weight max-jobs max-bytes", fps_command_users,
     "list the users; add one, or replace its token; set its weight and quotas; revoke one"},
    {"share", "ID-OR-TABLE USER", "write revoke", fps_command_share,
     "let another user read a job or a table"},
    {"generate", "KIND", "output " FPS_GENERATOR_OPTIONS, fps_command_generate,
     "write seeded data to try things on; KIND is graph, ratings, corpus, table or series"},
    {"tls", "VERB DIR [NAME|CERT]", "role output days", fps_command_tls,
     "init makes an authority in DIR; issue makes NAME a certificate; revoke revokes CERT"},
    {"members", "VERB FILE [NAME] [KEY]", "role url", fps_command_members,
     "key makes a key; add a member of a federation; remove one; list them"},
    {"tree", "VERB [DIR] [NODE]", "members output", fps_command_tree,
     "show a federation's tree of models; verify it; export a node; return to one"},
    {"schema", "", "", fps_command_schema, "print the JSON Schema of job files"},
    {"slurm-task", "TASK", "", fps_command_slurm_task,
     "internal: the task that Slurm starts for run --slurm"},
};

static char *list_commands(void)
{
    GString *text = g_string_new("Commands:");
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        g_autofree char *usage = g_strconcat(commands[i].name, " ", commands[i].arguments, NULL);
        g_string_append_printf(text, "\n  %-30s %s", usage, commands[i].summary);
    }
    g_string_append(text, "\n\nflexpsctl COMMAND --help lists a command's own options.");
    return g_string_free(text, FALSE);
}

static const struct fps_command *find_command(const char *name, GError **error)
{
    const char *names[G_N_ELEMENTS(commands) + 1] = {NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (g_strcmp0(commands[i].name, name) == 0)
            return &commands[i];
        names[i] = commands[i].name;
    }
    g_autofree char *advice = fps_text_suggest(name != NULL ? name : "", names);
    if (name == NULL)
        fps_set_error(error, FPS_INVALID, "no command given; %s", advice);
    else
        fps_set_error(error, FPS_INVALID, "unknown command \"%s\"; %s", name, advice);
    return NULL;
}

/* Reads the options in front of the command, and takes them and the command out of `words`. */
static const struct fps_command *parse_command(fps_ctl *ctl, char ***words, GError **error)
{
    gboolean version = FALSE;
    g_autofree char *listing = list_commands();
    g_autoptr(GOptionContext) context = fps_options_new_context(ctl, "COMMAND", "");
    g_option_context_add_main_entries(
        context,
        (GOptionEntry[]){
            {"version", 0, 0, G_OPTION_ARG_NONE, &version, "print the version and exit", NULL},
            {0}},
        NULL);
    g_option_context_set_summary(context, listing);
    g_option_context_set_strict_posix(context, TRUE);
    if (!g_option_context_parse_strv(context, words, error)) {
        g_prefix_error(error, "before the command: ");
        return NULL;
    }
    if (version) {
        puts("flexpsctl " PACKAGE_VERSION);
        exit(EXIT_SUCCESS);
    }
    const struct fps_command *command = find_command((*words)[1], error);
    if (command != NULL) {
        g_free((*words)[1]);
        memmove(*words + 1, *words + 2, (g_strv_length(*words + 2) + 1) * sizeof **words);
    }
    return command;
}

static bool parse_arguments(fps_ctl *ctl, const struct fps_command *command, char ***words,
                            GError **error)
{
    g_autofree char *usage = g_strchomp(g_strconcat(command->name, " ", command->arguments, NULL));
    g_autoptr(GOptionContext) context = fps_options_new_context(ctl, usage, command->options);
    g_option_context_set_summary(context, command->summary);
    if (!g_option_context_parse_strv(context, words, error))
        return fps_fail_within(error, "%s: ", command->name);
    ctl->arguments = g_strdupv(*words + (g_strcmp0((*words)[1], "--") == 0 ? 2 : 1));
    guint given = g_strv_length(ctl->arguments);
    g_auto(GStrv) named = g_strsplit(command->arguments, " ", -1);
    guint max = g_strv_length(named);
    guint min = 0;
    while (min < max && *named[min] != '[')
        min++;
    return (given >= min && given <= max) ||
           fps_fail(error, FPS_INVALID, "usage: flexpsctl %s; see flexpsctl %s --help", usage,
                    command->name);
}

const struct fps_command *fps_command_line_parse(fps_ctl *ctl, char **argv, GError **error)
{
    g_auto(GStrv) words = g_strdupv(argv);
    const struct fps_command *command = parse_command(ctl, &words, error);
    if (command != NULL && parse_arguments(ctl, command, &words, error))
        return command;
    fps_error_recode(error, FPS_INVALID);
    ctl->options.json = g_strv_contains((const char *const *)argv, "--json");
    return NULL;
}
