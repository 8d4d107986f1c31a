/* Stop words: common words that say nothing about a topic, and are left out of text. */
#pragma once

#include "common/base/json.h"

#include <stdbool.h>

/* The set of folded words that params.stop_words stands for in text. `setting` may be NULL. */
GHashTable *fps_stop_words_new(const json_t *setting);

/* A stop word of one character also covers the pairs of characters that it is in. */
bool fps_stop_words_contain(GHashTable *stop_words, const char *word);
