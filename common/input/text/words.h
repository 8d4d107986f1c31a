/* Splits text into words. */
#pragma once

#include "common/input/text/field.h"

/* Appends each word of valid UTF-8 text to `words`, case-folded, in normal form NFKC and followed
 * by a NUL. A word is a run of from 2 to 64 letters, digits and combining marks, with a letter. */
void fps_words_split(struct fps_field text, GString *words);
