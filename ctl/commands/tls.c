/* flexpsctl tls init and tls issue. */
#include "proto/tls/tls.h"
#include "ctl/commands/commands.h"
#include "ctl/options.h"
#include "ctl/ui/print.h"

enum {
    DAY_SECONDS = 86400,
    AUTHORITY_DAYS = 7300,
    HOLDER_DAYS = 730,
    MAX_DAYS = 36500,
};

/* It starts a day early, for hosts whose clocks are behind. */
static bool set_dates(const fps_ctl *ctl, uint64_t days, struct fps_tls_request *order,
                      GError **error)
{
    if (!fps_option_count("days", ctl->options.days, 1, MAX_DAYS, &days, error))
        return false;
    int64_t now_unix = g_get_real_time() / G_USEC_PER_SEC;
    order->from_unix = now_unix - DAY_SECONDS;
    order->until_unix = now_unix + (int64_t)days * DAY_SECONDS;
    return true;
}

static void print_result(const fps_ctl *ctl, const struct fps_tls_request *order)
{
    g_autoptr(GDateTime) end = g_date_time_new_from_unix_utc(order->until_unix);
    g_autofree char *expires = g_date_time_format_iso8601(end);
    if (ctl->options.json)
        fps_print_json(json_pack("{so ss* ss* ss}", "folder", fps_json_text(order->folder), "name",
                                 order->name, "role", order->role, "expires", expires));
    else if (order->role == NULL)
        fps_print_line("wrote an authority to %s, valid until %.10s", order->folder, expires);
    else
        fps_print_line("wrote the %s certificate of %s to %s, valid until %.10s", order->role,
                       order->name, order->folder, expires);
}

static bool init(const fps_ctl *ctl, struct fps_tls_request *order, GError **error)
{
    if (order->name != NULL || order->role != NULL || order->folder != NULL)
        return fps_fail(error, FPS_INVALID, "usage: flexpsctl tls init DIR [--days N]");
    order->folder = ctl->arguments[1];
    return set_dates(ctl, AUTHORITY_DAYS, order, error) && fps_tls_create_authority(order, error);
}

static bool issue(const fps_ctl *ctl, struct fps_tls_request *order, GError **error)
{
    if (order->name == NULL || order->role == NULL || order->folder == NULL)
        return fps_fail(error, FPS_INVALID,
                        "usage: flexpsctl tls issue DIR NAME --role server|worker|user|admin "
                        "--output DIR [--days N]");
    return set_dates(ctl, HOLDER_DAYS, order, error) &&
           fps_tls_issue(ctl->arguments[1], order, error);
}

bool fps_command_tls(fps_ctl *ctl, GError **error)
{
    const char *verb = ctl->arguments[0];
    struct fps_tls_request order = {
        .folder = ctl->options.output, .name = ctl->arguments[2], .role = ctl->options.role};
    bool done = g_str_equal(verb, "init") ? init(ctl, &order, error)
                : g_str_equal(verb, "issue")
                    ? issue(ctl, &order, error)
                    : fps_fail(error, FPS_INVALID, "tls: expected init or issue, not \"%s\"", verb);
    if (done)
        print_result(ctl, &order);
    return done;
}
