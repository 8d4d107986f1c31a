#include "apps/lda/generate.h"

#include "apps/lda/model.h"
#include "apps/lib/alias_table.h"
#include "apps/lib/tsv.h"
#include "common/base/parallel.h"

#include <inttypes.h>

enum {
    MAX_WORDS = 10000000,
    MAX_LENGTH = 2000,
    TOPICS_PER_DOCUMENT = 3,
    LONGEST_IN_MEANS = 100,
};

#define STRAY_CHANCE 0.05 /* that a word comes from any topic */
#define LENGTH_EXPONENT 2.5

static const char consonants[] = "bdfgklmnprstvz", vowels[] = "aeiou";
#define SYLLABLES ((sizeof consonants - 1) * (sizeof vowels - 1))

struct generator {
    const struct fps_corpus_generator *spec;
    const fps_alias_table *ranks; /* of a word within its topic */
};

/* Spells `number` with as many syllables as `largest` needs. */
static void append_syllables(GString *text, uint64_t number, uint64_t largest)
{
    do {
        g_string_append_c(text, consonants[number % SYLLABLES / (sizeof vowels - 1)]);
        g_string_append_c(text, vowels[number % (sizeof vowels - 1)]);
        number /= SYLLABLES;
        largest /= SYLLABLES;
    } while (largest > 0);
}

/* The last letter keeps it off the list of English stop words. */
static void append_word(const struct generator *generator, uint64_t topic,
                        struct fps_random *random, GString *text)
{
    const struct fps_corpus_generator *spec = generator->spec;
    uint64_t rank = fps_alias_table_draw(generator->ranks, random);
    if (rank * spec->topics + topic >= spec->words)
        rank = 0;
    append_syllables(text, topic, spec->topics - 1);
    append_syllables(text, rank, rank);
    g_string_append_c(text, 'x');
}

/* A Pareto variable with this mean. */
static uint64_t draw_length(double mean, struct fps_random *random)
{
    double min = mean * (LENGTH_EXPONENT - 1) / LENGTH_EXPONENT;
    double length = min * pow(1 - fps_random_real(random), -1 / LENGTH_EXPONENT);
    return (uint64_t)fmax(round(fmin(length, LONGEST_IN_MEANS * mean)), 1);
}

static void format_documents(const void *context, size_t first, size_t end, GString *text)
{
    const struct generator *generator = context;
    const struct fps_corpus_generator *spec = generator->spec;
    for (size_t document = first; document < end; document++) {
        struct fps_random random = fps_random_stream(spec->seed, 0, document);
        uint64_t own[TOPICS_PER_DOCUMENT];
        for (size_t i = 0; i < TOPICS_PER_DOCUMENT; i++)
            own[i] = fps_random_below(&random, spec->topics);
        for (uint64_t left = draw_length((double)spec->length, &random); left > 0; left--) {
            /* Squaring makes the first of the document's topics its main one. */
            double pick = fps_random_real(&random);
            uint64_t topic = fps_random_real(&random) < STRAY_CHANCE
                                 ? fps_random_below(&random, spec->topics)
                                 : own[(size_t)(pick * pick * TOPICS_PER_DOCUMENT)];
            append_word(generator, topic, &random, text);
            g_string_append_c(text, left > 1 ? ' ' : '\n');
        }
    }
}

static bool check_range(const char *what, uint64_t value, uint64_t min, uint64_t max,
                        GError **error)
{
    return (value >= min && value <= max) ||
           fps_fail(error, FPS_INVALID, "%s must be from %" PRIu64 " to %" PRIu64 ", not %" PRIu64,
                    what, min, max, value);
}

bool fps_generate_corpus(const struct fps_corpus_generator *spec, FILE *out, uint64_t *records,
                         GError **error)
{
    if (!check_range("documents", spec->documents, 1, INT32_MAX, error) ||
        !check_range("topics", spec->topics, 1, FPS_MAX_TOPICS, error) ||
        !check_range("words", spec->words, spec->topics, MAX_WORDS, error) ||
        !check_range("length", spec->length, 1, MAX_LENGTH, error))
        return false;
    g_autofree fps_alias_table *ranks =
        fps_alias_table_new_zipf((spec->words + spec->topics - 1) / spec->topics, 1);
    struct generator generator = {spec, ranks};
    struct fps_tsv_lines lines = {spec->documents, format_documents, &generator, fps_core_count()};
    *records = spec->documents;
    return fps_tsv_lines_write(&lines, out) ||
           fps_fail_errno(error, FPS_FAILED, "cannot write the corpus");
}
