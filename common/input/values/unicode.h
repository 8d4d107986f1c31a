/* Character classes and normalization of Unicode text, over GLib's tables. */
#pragma once

#include "common/input/text/field.h"

enum fps_character_class {
    FPS_CHARACTER_LETTER = 1,
    FPS_CHARACTER_DIGIT = 2,
    FPS_CHARACTER_MARK = 4,
    FPS_CHARACTER_UNSPACED = 8, /* also a letter or digit, of a script written without spaces */
    FPS_CHARACTER_INVISIBLE = 16,
    FPS_CHARACTER_UNSTABLE = 32, /* normalization may change it, or join it to the one before */
};

/* For the function below: each character's classes once they are known, and else 0. */
extern uint8_t fps_character_cache[];
unsigned fps_character_classify(gunichar character);

/* The classes of the valid UTF-8 character at `at`, as a bit set. Any thread. It decodes the
 * character itself, since a call for each one would take most of the time of splitting text. */
static inline unsigned fps_character_classes(const char *at)
{
    gunichar character = (uint8_t)*at;
    unsigned size = character < 0x80 ? 1 : character < 0xe0 ? 2 : character < 0xf0 ? 3 : 4;
    character &= size == 1 ? 0x7f : 0x7fU >> size;
    for (unsigned i = 1; i < size; i++)
        character = character << 6 | ((uint8_t)at[i] & 0x3fU);
    unsigned classes = __atomic_load_n(&fps_character_cache[character], __ATOMIC_RELAXED);
    return classes != 0 ? classes : fps_character_classify(character);
}

bool fps_field_is_ascii(struct fps_field text);

/* Valid UTF-8 in the form NFKC, without invisible characters such as soft hyphens, zero-width
 * spaces and joiners, direction marks and variation selectors. The caller frees it. */
char *fps_unicode_normalize(struct fps_field text);
