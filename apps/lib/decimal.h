/* Fast number formatting, for files of millions of lines, where printf would take most of the
 * time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    FPS_MAX_DIGITS = 15,
    FPS_NUMBER_BYTES = 24, /* enough for any text made here */
};

/* significand × 10^(exponent − digits + 1). The significand has exactly `digits` digits
 * unless it is zero. */
struct fps_decimal {
    uint64_t significand;
    int exponent;
    int digits;
    bool negative;
};

/* Rounds a finite value to between 2 and FPS_MAX_DIGITS digits, to within one in the last. */
struct fps_decimal fps_decimal_round(double value, int digits);

/* These write no NUL, and return the end of the text. */
char *fps_format_decimal(char *out, struct fps_decimal number); /* as "%e" does */
char *fps_format_count(char *out, uint64_t count);
char *fps_format_thousandths(char *out, int64_t thousandths); /* 1250 as 1.250 */
