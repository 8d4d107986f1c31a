/* How two runs differ. */
#pragma once

#include "ctl/watch.h"

/* What a run's record says, in a store or in a bundle. Starts as zeros. */
typedef struct fps_account {
    json_t *job, *summary;
} fps_account;

fps_account fps_account_of(const fps_sighting *sighting);
void fps_account_clear(fps_account *account);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_account, fps_account_clear)

/* The entry of the summary's `inputs` for a key such as "input.path", or NULL. */
json_t *fps_account_input(const fps_account *account, const char *key);

/* The bytes of all the input that was kept. */
uint64_t fps_account_kept_bytes(const fps_account *account);

/* An object as flexpsctl(1) describes under history. */
json_t *fps_compare(const fps_account *first, const fps_account *second);

/* A table of the differences and the metrics. `brief` leaves out times, and the settings that have
 * no effect on a model. */
void fps_comparison_print(const json_t *comparison, bool brief);
