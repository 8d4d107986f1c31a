#include "server/round/round.h"

/* The barrier. */
bool fps_close_on_all_units(const struct fps_round *round)
{
    return round->accepted == round->units;
}
