/* Amounts: numbers as people write them, with groups of thousands, a currency or a unit, such as
 * 1,234.50, 1 234,5, $3, (12), 7%, 9 kg and 3:30. */
#pragma once

#include "common/input/text/field.h"

enum {
    FPS_UNIT_BYTES = 24
};

/* Flags for the marks that can be the decimal mark of a number. */
enum fps_decimal_mark {
    FPS_DECIMAL_UNKNOWN = 0,
    FPS_DECIMAL_POINT = 1,
    FPS_DECIMAL_COMMA = 2,
    FPS_DECIMAL_MIXED = 3, /* a column has numbers with each */
};

/* The choices of a setting, as in the enum. */
#define FPS_DECIMAL_WORDS FPS_WORDS("auto", "point", "comma")

struct fps_amount {
    double with_point, with_comma; /* its value under each decimal mark, or NaN; 7% is 0.07 */
    char unit[FPS_UNIT_BYTES];     /* without spaces or a plural's s; empty for none */
    bool has_unknown_unit;         /* as in 12A or 20+, which may as well be a name */
};

/* False if the field is a number under neither mark. It need not be padded. */
bool fps_amount_parse(struct fps_field field, struct fps_amount *amount);

/* Whether the field is an amount in two units, such as 2h 30m or 5 ft 11 in. None is parsed. */
bool fps_amount_is_compound(struct fps_field field);

/* The only decimal mark under which the amount is a number, or FPS_DECIMAL_UNKNOWN. */
enum fps_decimal_mark fps_amount_decimal(const struct fps_amount *amount);

/* NaN if the value depends on the decimal mark, as that of 1,234 does, and `decimal` leaves it
 * open. With FPS_DECIMAL_UNKNOWN, 1.234 has a decimal point unless it is in euros. */
double fps_amount_value(const struct fps_amount *amount, enum fps_decimal_mark decimal);
