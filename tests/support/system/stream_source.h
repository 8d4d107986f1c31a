/* A source of records for flexpsctl stream. It writes job.json, the history, and live.csv. */
#pragma once

#include "tests/support/data/series.h"
#include "tests/support/system/cluster.h"

#define FOLLOW "stream job.json --follow live.csv"

enum {
    HISTORY = 200,
    RECORDS = 4000,
    WINDOW = 20,
};

enum column {
    TIME,
    BATCH,
    SPEED,
    WEIGHT,
    HYBRID,
    AGE,
};

struct source {
    const char **lines;
    size_t sent; /* records, with the history's */
    int fd;
    struct command *stream;
    FILE *printed;
};

/* `params` are further ones, each with a comma before it. live.csv is a file, or a pipe. */
struct source source_new(const char *params, bool is_pipe);

/* Waits until the stream is ready for records. */
void source_watch(struct source *source, struct command *stream);

void source_say(const struct source *source, const char *text);
const char *source_next_line(const struct source *source);

/* Writes so many records, and returns the last forecast. Each must be of the record after its own.
 */
const char *source_feed(struct source *source, size_t count);

/* Feeds until a forecast has a speed model that is less than a window old, and returns that. */
const char *source_await_model(struct source *source);
