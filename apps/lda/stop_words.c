#include "apps/lda/stop_words.h"

#include "common/input/values/words.h"

/* Function words, and what is left of contractions once they are split at the apostrophe. */
static const char english[] =
    "an the this that these those each every either neither some any no all both few many much "
    "more most less least other others another such same own several enough "
    "me my mine myself we us our ours ourselves you your yours yourself yourselves he him his "
    "himself she her hers herself it its itself they them their theirs themselves one ones "
    "someone something anyone anything everyone everything nobody nothing none "
    "who whom whose which what when where why how whoever whatever whenever wherever whether "
    "am is are was were be been being have has had having do does did doing done "
    "can cannot could may might must shall should will would ought get gets got "
    "about above across after against along among around as at before behind below beside "
    "between beyond by despite down during except for from in inside into near of off on onto "
    "out outside over per since through throughout till to toward towards under until up upon "
    "via with within without "
    "and but or nor so yet if because although though unless while whereas than then therefore "
    "thus hence however otherwise instead also too very quite rather just only even still "
    "already again ever never always often sometimes not yes now here there once almost else "
    "perhaps etc said say says "
    "ll re ve aren isn wasn weren don doesn didn hasn haven hadn couldn shouldn wouldn mustn";

GHashTable *fps_stop_words_new(const json_t *setting)
{
    g_autoptr(GString) words = g_string_new(NULL);
    if (setting == NULL || g_strcmp0(json_string_value(setting), "english") == 0)
        fps_words_split((struct fps_field){english, strlen(english)}, words);
    for (size_t i = 0; i < json_array_size(setting); i++) {
        const char *word = json_string_value(json_array_get(setting, i));
        fps_words_split((struct fps_field){word, strlen(word)}, words);
    }
    GHashTable *set = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const char *word = words->str; word < words->str + words->len; word += strlen(word) + 1)
        g_hash_table_add(set, g_strdup(word));
    return set;
}

bool fps_stop_words_contain(GHashTable *stop_words, const char *word)
{
    const char *second = fps_word_second_of_pair(word);
    g_autofree char *first = second != NULL ? g_strndup(word, (size_t)(second - word)) : NULL;
    return g_hash_table_contains(stop_words, word) ||
           (second != NULL && (g_hash_table_contains(stop_words, first) ||
                               g_hash_table_contains(stop_words, second)));
}
