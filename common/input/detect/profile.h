/* Column profiles: counts of the kinds of cell in a column, from which its type follows. */
#pragma once

#include "common/input/detect/sample.h"
#include "common/input/text/column_batch.h"

/* Starts as zeros. Empty cells, and missing values such as NA, are in none of the counts. */
struct fps_column_profile {
    uint64_t numbers, dates, words;

    /* Among the numbers. */
    uint64_t integers; /* digits alone, perhaps with a minus sign */
    uint64_t fractions;
    uint64_t hundreds; /* from 100 to 999 */
    uint64_t codes;    /* such as 007 */
    uint64_t with_unit, with_unknown_unit;
    uint64_t unclear; /* such as 1,234, whose value depends on the decimal mark */
    double min, max;
    char unit[FPS_UNIT_BYTES]; /* the first */
    bool has_other_units;
    unsigned decimal; /* enum fps_decimal_mark: the marks that some number needs */

    struct fps_date_evidence date_evidence;

    /* Among the words. */
    uint64_t sentences, with_digits;
    uint64_t compounds; /* amounts in two units, such as 2h 30m */
};

void fps_column_profile_add(struct fps_column_profile *profile, struct fps_field field,
                            char *const *missing);

/* The profile of a column from record `first` on. */
struct fps_column_profile fps_column_profile_of(const fps_record_sample *sample, size_t first,
                                                size_t column, char *const *missing);

static inline uint64_t fps_column_profile_filled(const struct fps_column_profile *profile)
{
    return profile->numbers + profile->dates + profile->words;
}

/* The type of most cells. Codes make a column of words, and so do the likes of 12A and 7B.
 * It is FPS_COLUMN_TEXT if most words are sentences, even if they repeat as categories do. */
enum fps_column_type fps_column_profile_type(const struct fps_column_profile *profile);

/* How the cells are written, as far as they or the settings show. */
struct fps_column_notation fps_column_profile_notation(const struct fps_column_profile *profile,
                                                       const struct fps_input *input);

/* Whether the numbers have the size of Unix times, in seconds down to nanoseconds. */
bool fps_column_profile_is_timestamps(const struct fps_column_profile *profile);

/* The same, or that of dates such as 20260131. */
bool fps_column_profile_is_times(const struct fps_column_profile *profile);
