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

/* The classes of a character, as a bit set. Any thread. */
unsigned fps_character_classes(gunichar character);

bool fps_field_is_ascii(struct fps_field text);

/* Valid UTF-8 in the form NFKC, without invisible characters such as soft hyphens, zero-width
 * spaces and joiners, direction marks and variation selectors. The caller frees it. */
char *fps_unicode_normalize(struct fps_field text);
