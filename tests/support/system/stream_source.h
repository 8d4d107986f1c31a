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

struct stream_source {
    const char **lines;
    size_t sent; /* records, with the history's */
    int fd;
    struct command *stream;
    FILE *printed;
};

/* `params` are further members of the job's params, each after a comma. live.csv is a file, or a
 * pipe. */
struct stream_source stream_source_new(const char *params, bool is_pipe);

/* Starts reading the output of `stream`, and waits until it is ready for records. */
void stream_source_attach(struct stream_source *source, struct command *stream);

void stream_source_write(const struct stream_source *source, const char *text);
const char *stream_source_next_line(const struct stream_source *source);

/* Writes `count` records, and returns the last forecast. Asserts that each forecast is for the time
 * of the next record. */
const char *stream_source_send(struct stream_source *source, size_t count);

/* Sends records until a forecast has a speed model that is less than a window old, and returns that
 * forecast. */
const char *stream_source_await_model(struct stream_source *source);
