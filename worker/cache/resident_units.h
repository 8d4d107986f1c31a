/* The inputs that a worker keeps in memory, for all its jobs. They are copies that have been
 * checked, so later damage to the disk cannot reach an update. Any thread. */
#pragma once

#include "common/base/digest.h"

typedef struct fps_resident_units fps_resident_units;

/* It holds nothing until it is given a limit. */
fps_resident_units *fps_resident_units_new(void);
void fps_resident_units_free(fps_resident_units *units);

/* Drops the least recently used inputs until the rest fit. Returns whether it dropped any. */
bool fps_resident_units_set_limit(fps_resident_units *units, uint64_t max_bytes);

/* A new reference, or NULL. */
GBytes *fps_resident_units_get(fps_resident_units *units, const struct fps_digest *digest);

/* Keeps an input that fps_resident_units_get has just missed, if there is room. To make room it
 * drops only inputs that have not been used since the miss before. So when rounds go over more
 * inputs than fit, those that are here stay, and are not each dropped just before their turn. */
void fps_resident_units_offer(fps_resident_units *units, const struct fps_digest *digest,
                              GBytes *input);
void fps_resident_units_forget(fps_resident_units *units, const struct fps_digest *digest);
