#include "proto/tls/expiry.h"

enum {
    DAY_SECONDS = 86400
};

bool fps_tls_expiry_is_near(struct fps_tls_expiry expiry, int64_t now_unix)
{
    return expiry.at_unix - now_unix <= (int64_t)FPS_TLS_WARNING_DAYS * DAY_SECONDS;
}

char *fps_tls_expiry_text(struct fps_tls_expiry expiry, int64_t now_unix)
{
    g_autoptr(GDateTime) end = g_date_time_new_from_unix_utc(expiry.at_unix);
    g_autofree char *day = g_date_time_format(end, "%F");
    if (!fps_tls_expiry_is_near(expiry, now_unix))
        return g_strconcat("is valid until ", day, NULL);
    return g_strconcat(expiry.at_unix > now_unix ? "expires soon, on " : "expired on ", day,
                       expiry.of_authority ? ", with its authority" : "", NULL);
}

const char *fps_tls_expiry_advice(struct fps_tls_expiry expiry)
{
    return expiry.of_authority ? "make a new authority with flexpsctl tls init"
                               : "issue a new one with flexpsctl tls issue";
}

json_t *fps_tls_expiry_json(struct fps_tls_expiry expiry, int64_t now_unix)
{
    g_autofree char *text = fps_tls_expiry_text(expiry, now_unix);
    return json_pack(
        "{sI ss ss*}", "expires_unix", (json_int_t)expiry.at_unix, "text", text, "advice",
        fps_tls_expiry_is_near(expiry, now_unix) ? fps_tls_expiry_advice(expiry) : NULL);
}

bool fps_tls_reminder_is_due(struct fps_tls_reminder *reminder, struct fps_tls_expiry expiry,
                             int64_t now_unix)
{
    if (!fps_tls_expiry_is_near(expiry, now_unix) ||
        (expiry.at_unix == reminder->expiry_unix && now_unix - reminder->warned_unix < DAY_SECONDS))
        return false;
    *reminder = (struct fps_tls_reminder){expiry.at_unix, now_unix};
    return true;
}
