/* flexpsctl verify, which has the coordinator check all that it has stored. */
#include "common/base/text.h"
#include "ctl/commands/commands.h"
#include "ctl/connect.h"
#include "ctl/ui/print.h"

enum {
    VERIFY_TIMEOUT_MS = 86400000
};

static size_t count_unrepaired(const json_t *damage)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(damage); i++)
        count += !json_is_true(fps_json_at(json_array_get(damage, i), "repaired"));
    return count;
}

static void print_result(const json_t *result)
{
    const json_t *damage = fps_json_at(result, "damage");
    const json_t *set_aside = fps_json_at(result, "set_aside");
    for (size_t i = 0; i < json_array_size(damage); i++)
        fps_print_field(json_is_true(fps_json_at(json_array_get(damage, i), "repaired"))
                            ? "repaired"
                            : "damaged",
                        "%s", fps_json_text_at(json_array_get(damage, i), "what"));
    for (size_t i = 0; i < json_array_size(set_aside); i++)
        fps_print_field("set aside", "%s", json_string_value(json_array_get(set_aside, i)));
    guint64 files = (guint64)fps_json_number_at(result, "files");
    g_autofree char *size = g_format_size((guint64)fps_json_number_at(result, "bytes"));
    fps_print_line("Checked %" G_GUINT64_FORMAT " file%s of %s%s", files, fps_plural(files), size,
                   json_array_size(damage) == 0 ? ", and found no damage" : "");
}

bool fps_command_verify(fps_ctl *ctl, GError **error)
{
    struct fps_json_reply reply = {0};
    if (!fps_ctl_connect_to_history(ctl, error) ||
        !fps_client_call(ctl->caller.client, FPS_SERVER_VERIFY,
                         &(struct fps_verify_request){ctl->options.repair}, &reply,
                         VERIFY_TIMEOUT_MS, error))
        return false;
    g_autofree char *text = reply.json;
    g_autoptr(json_t) result = json_loads(text, 0, NULL);
    if (result == NULL)
        return fps_fail(error, FPS_FAILED, "the server's answer is not JSON");
    fps_ctl_disconnect(ctl);
    ctl->has_printed_result = true;
    if (ctl->options.json)
        fps_print_json(json_incref(result));
    else
        print_result(result);
    size_t count = count_unrepaired(fps_json_at(result, "damage"));
    return count == 0 ||
           fps_fail(error, FPS_FAILED, "%zu problem%s %s", count, fps_plural(count),
                    ctl->options.repair ? "could not be repaired" : "found; try verify --repair");
}
