/* A field is a slice of a line of text. This module compares, hashes and parses fields. */
#pragma once

#include "common/base/error.h"
#include "common/base/random.h"

#include <string.h>

#define FPS_BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    FPS_DECIMAL_BYTES = 20,
    FPS_EXCERPT_CHARACTERS = 40,
    /* Readable bytes after any field that a reader is given, so that it can be loaded by words. */
    FPS_PADDING_BYTES = 16,
};

/* Not NUL-terminated, and not owned. */
struct fps_field {
    const char *text;
    size_t size;
};

/* Unlike a reader's fields, it is not padded. */
static inline struct fps_field fps_text_field(const char *text)
{
    return (struct fps_field){text, strlen(text)};
}

static inline uint64_t fps_load64(const char *at)
{
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

static inline uint64_t fps_each_byte(uint8_t value)
{
    return UINT64_C(0x0101010101010101) * value;
}

static inline bool fps_field_is_filled(struct fps_field field)
{
    return field.size > 0;
}

/* Shorter first, then by bytes. */
static inline int fps_field_compare(struct fps_field a, struct fps_field b)
{
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return memcmp(a.text, b.text, a.size);
}

static inline bool fps_field_equal(struct fps_field a, struct fps_field b)
{
    return fps_field_compare(a, b) == 0;
}

/* Differs between versions, so never store it. */
static inline uint64_t fps_field_hash(struct fps_field field)
{
    uint64_t hash = field.size;
    if (field.size < 8) {
        for (size_t i = 0; i < field.size; i++)
            hash = hash << 8 | (uint8_t)field.text[i];
        return fps_mix64(hash);
    }
    for (size_t i = 0; i + 8 < field.size; i += 8)
        hash = fps_mix64(hash ^ fps_load64(field.text + i));
    return fps_mix64(hash ^ fps_load64(field.text + field.size - 8));
}

/* The top bit of each byte that is not a digit, at least up to the first such. */
static inline uint64_t fps_word_non_digits(uint64_t word)
{
    word ^= fps_each_byte('0');
    return ((word + fps_each_byte(0x76)) | word) & fps_each_byte(0x80);
}

/* The number that the first `size` bytes of a word spell: from one to eight digits. */
static inline uint32_t fps_word_value(uint64_t word, size_t size)
{
    /* Each product merges neighbours: into pairs, fours and then the eight. */
    word = (word & fps_each_byte(0x0f)) << (64 - 8 * size);
    word = (word * (10 << 8 | 1) >> 8) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * (100 << 16 | 1) >> 16) & UINT64_C(0x0000ffff0000ffff);
    return (uint32_t)(word * (UINT64_C(10000) << 32 | 1) >> 32);
}

/* Reads from one to eight digits of a padded field, without a branch on their count. */
static inline bool fps_field_digits(struct fps_field field, uint32_t *value)
{
    if (field.size - 1 >= 8)
        return false;
    uint64_t word = fps_load64(field.text);
    *value = fps_word_value(word, field.size);
    return fps_word_non_digits(word) << (64 - 8 * field.size) == 0;
}

/* Reads the digits at `at` and returns their end, or NULL if there are none or over 64 bits. */
const char *fps_read_count(const char *at, const char *end, uint64_t *value);

/* Digits only, of at most 64 bits. The field is padded. */
bool fps_field_count(struct fps_field field, uint64_t *value);

/* Digits, however many, with an optional minus sign. */
bool fps_field_is_integer(struct fps_field field);

/* A number in plain or exponent form whose decimal mark is `point`. The result is correctly
 * rounded and may overflow to infinity; "nan" and "inf" are not numbers. */
bool fps_field_real(struct fps_field field, char point, double *value);

/* Whether the field is a number with a decimal point or comma. */
bool fps_field_is_number(struct fps_field field);

/* Whether `mark` could just as well group thousands here, as in 1,234. */
bool fps_field_may_be_grouped(struct fps_field field, char mark);

/* Whether the field is a number with a comma that can only be a decimal mark. */
bool fps_field_has_decimal_comma(struct fps_field field);

/* Writes `value` into `digits`, which the result points into. */
struct fps_field fps_field_decimal(uint64_t value, char digits[FPS_DECIMAL_BYTES]);

/* Whether the field is exactly one of `words`, a NULL-terminated list or NULL. */
bool fps_field_among(struct fps_field field, char *const *words);

/* The same in any letter case of ASCII. */
bool fps_field_among_any_case(struct fps_field field, const char *const *words);

/* Whether the field is a common spelling of a missing value, such as NA or ?. */
bool fps_field_is_missing_marker(struct fps_field field);

/* The start of a field, for a message. */
struct fps_excerpt {
    char text[(size_t)4 * FPS_EXCERPT_CHARACTERS + sizeof "..."];
};

struct fps_excerpt fps_field_excerpt(struct fps_field field);

static inline struct fps_excerpt fps_text_excerpt(const char *text)
{
    return fps_field_excerpt(fps_text_field(text));
}

/* Digits with a leading zero, which a number would not have. */
static inline bool fps_field_is_code(struct fps_field field)
{
    return field.size > 1 && field.text[0] == '0' && g_ascii_isdigit(field.text[1]) &&
           fps_field_is_integer(field);
}
