#include "apps/lib/decimal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_EXACT_POWER = 22
};

static const double powers_of_ten[MAX_EXACT_POWER + 1] = {
    1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
    1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22,
};

/* value × 10^power, to the nearest whole number. */
static uint64_t shift_point(double value, int power)
{
    if (power < 0 || power > MAX_EXACT_POWER)
        return (uint64_t)llrintl(value * powl(10, power));
    return (uint64_t)llrint(value * powers_of_ten[power]);
}

struct fps_decimal fps_decimal_round(double value, int digits)
{
    struct fps_decimal number = {.digits = digits, .negative = value < 0};
    if (value == 0)
        return number;
    /* The binary exponent gives the decimal one, or one less. */
    number.exponent = (int)floor(ilogb(value) * (M_LN2 / M_LN10));
    for (;; number.exponent++) {
        number.significand = shift_point(fabs(value), digits - 1 - number.exponent);
        if ((double)number.significand < powers_of_ten[digits])
            return number;
    }
}

#define TEN_PAIRS(tens)                                                                            \
    tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"
static const char pairs[] = TEN_PAIRS("0") TEN_PAIRS("1") TEN_PAIRS("2") TEN_PAIRS("3")
    TEN_PAIRS("4") TEN_PAIRS("5") TEN_PAIRS("6") TEN_PAIRS("7") TEN_PAIRS("8") TEN_PAIRS("9");

/* Writes the last `digits` digits of `value`, two at a time to halve the chain of divisions. */
static inline char *format_digits(char *out, uint64_t value, int digits)
{
    int left = digits;
    for (; left >= 2; left -= 2, value /= 100)
        memcpy(out + left - 2, pairs + 2 * (value % 100), 2);
    if (left == 1)
        out[0] = (char)('0' + value % 10);
    return out + digits;
}

char *fps_format_decimal(char *out, struct fps_decimal number)
{
    if (number.negative)
        *out++ = '-';
    char *end = format_digits(out + 1, number.significand, number.digits);
    out[0] = out[1];
    out[1] = '.';
    *end++ = 'e';
    *end++ = number.exponent < 0 ? '-' : '+';
    int exponent = abs(number.exponent);
    return format_digits(end, (uint64_t)exponent, exponent < 100 ? 2 : 3);
}

char *fps_format_count(char *out, uint64_t count)
{
    int digits = 1;
    for (uint64_t bound = 10; digits < 20 && count >= bound; bound *= 10)
        digits++;
    return format_digits(out, count, digits);
}

char *fps_format_thousandths(char *out, int64_t thousandths)
{
    if (thousandths < 0)
        *out++ = '-';
    uint64_t size = thousandths < 0 ? -(uint64_t)thousandths : (uint64_t)thousandths;
    out = fps_format_count(out, size / 1000);
    *out++ = '.';
    return format_digits(out, size % 1000, 3);
}
