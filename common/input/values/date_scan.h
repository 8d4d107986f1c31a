/* Splits the text of a date into its parts, for date.c. */
#pragma once

#include "common/input/values/date.h"

/* A number, or the name of a month, which has `digits` -1. */
struct fps_date_component {
    int value, digits;
};

/* A date as written, before its order is known. */
struct fps_written_date {
    struct fps_date_component parts[3];
    char mark;    /* after the first part */
    double clock; /* seconds to add to the day, with the zone taken off */
    unsigned traits;
};

/* False if the field does not have the shape of a date. The calendar is not checked. */
bool fps_date_scan(struct fps_field field, struct fps_written_date *date);
