/* When a certificate stops working, and the warnings before that. */
#pragma once

#include "common/base/json.h"

#include <stdbool.h>
#include <stdint.h>

enum {
    FPS_TLS_WARNING_DAYS = 30
};

/* Of a certificate or of its authority, whichever is sooner. */
struct fps_tls_expiry {
    int64_t at_unix;
    bool of_authority;
};

/* Whether it is at most FPS_TLS_WARNING_DAYS away, or past. */
bool fps_tls_expiry_is_near(struct fps_tls_expiry expiry, int64_t now_unix);

/* The rest of a sentence about the certificate, such as "expires soon, on 2031-05-04". */
char *fps_tls_expiry_text(struct fps_tls_expiry expiry, int64_t now_unix);

/* What to do about it. */
const char *fps_tls_expiry_advice(struct fps_tls_expiry expiry);

/* An object with `expires_unix`, `text` and, if the expiry is near, `advice`. */
json_t *fps_tls_expiry_json(struct fps_tls_expiry expiry, int64_t now_unix);

/* The last warning that was given; zero at first. */
struct fps_tls_reminder {
    int64_t expiry_unix, warned_unix;
};

/* Whether to warn now: once a day while the expiry is near, and at once for another certificate. */
bool fps_tls_reminder_is_due(struct fps_tls_reminder *reminder, struct fps_tls_expiry expiry,
                             int64_t now_unix);
