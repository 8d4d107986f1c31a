/* Input sources: the `input` section of a job file, and the files that it names. */
#pragma once

#include "common/base/settings.h"
#include "common/input/source/skip_log.h"
#include "common/model/plan.h"

#define FPS_MIN_SCALE 1e-30
#define FPS_MAX_SCALE 1e30

/* A column, by its name in the header or its number from 1. Neither means "work it out". */
struct fps_column {
    char *name;
    uint64_t number;
};

typedef FPS_LIST(struct fps_column) fps_column_list;

struct fps_columns {
    struct fps_column source, target, weight;
    struct fps_column user, item, rating;
    struct fps_column id, text;
    struct fps_column time, label;
    fps_column_list features, categorical, ignore;
};

enum fps_header {
    FPS_HEADER_DETECT,
    FPS_HEADER_PRESENT,
    FPS_HEADER_ABSENT,
};

/* The settings of the `input` section. What is left zero is worked out from the data. */
struct fps_input {
    char **path;
    char *format; /* the job fills it in from the app's formats when the file does not */
    enum fps_header header;
    char *separator; /* " " stands for any run of spaces and tabs */
    char **comment;  /* an empty list means that no line is a comment */
    char **missing;
    unsigned decimal; /* enum fps_decimal_mark */
    unsigned dates;   /* enum fps_date_order */
    char *on_error;
    char *vocabulary_file;
    char *labels_file;
    double scale; /* 0 stands for 1 */
    char **classes;
    json_t *categories; /* lists of text, by the name or number of a column */
    char *dataset;      /* in place of `path`: what federated sites call their own files */
    char **sites;       /* the sites to wait for */
    struct fps_columns columns;
};

static inline bool fps_column_is_set(const struct fps_column *column)
{
    return column->name != NULL || column->number != 0;
}

extern const struct fps_setting fps_input_settings[];

/* The format that the first path's extension implies if it is one of `formats`,
 * or else formats[0]. Looks at names only, so it works where the files are not. */
const char *fps_input_default_format(const struct fps_input *input, const char *const *formats);

/* Whether the format is `csv` or `jsonl`. Both have named columns, and the reader tells them apart.
 */
static inline bool fps_format_is_table(const char *format)
{
    return strcmp(format, "csv") == 0 || strcmp(format, "jsonl") == 0;
}

/* Fails, giving `reason`, if any of `keys` is set. They end with NULL. */
bool fps_input_refuse(const struct fps_input *input, const char *const *keys, const char *reason,
                      GError **error);

/* Fails if a role in `columns`, or a key that only some formats know, is set and is not one of
 * `keys`, such as "user" or "vocabulary_file". They end with NULL. */
bool fps_input_accept_only(const struct fps_input *input, const char *const *keys, GError **error);

/* The threads, memory and disk that reading may use. */
struct fps_resources {
    unsigned threads;
    uint64_t memory_bytes; /* records beyond this are spilled */
    const char *spill_dir;
};

typedef struct fps_source fps_source;

/* Finds the files that `input` names. Both arguments must outlive the source. Everything that is
 * wrong with input is FPS_INVALID. */
fps_source *fps_source_open(const struct fps_input *input, const struct fps_resources *resources,
                            GError **error);

/* An unlinked temporary file that stands for other input. */
struct fps_source_copy {
    int fd;
    uint64_t size_bytes;
    uint64_t skipped; /* the bad records that were left out of it */
};

/* A source whose only file is `copy`, which it closes. Messages call it by `input->path`. */
fps_source *fps_source_of_copy(const struct fps_input *input, const struct fps_resources *resources,
                               struct fps_source_copy copy);

void fps_source_free(fps_source *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_source, fps_source_free)

const struct fps_input *fps_source_input(const fps_source *source);
const struct fps_resources *fps_source_resources(const fps_source *source);

/* The bad records that were left out before the source was opened: 0 unless it is of a copy. */
uint64_t fps_source_skipped_before(const fps_source *source);

/* Where the latest reading of the source skipped records. */
fps_skip_log *fps_source_skips(const fps_source *source);

/* A digest of the files' bytes alone. The first call reads them. */
bool fps_source_content(fps_source *source, struct fps_digest *content, GError **error);

/* What fps_source_content gave when the files ended after `max_bytes` bytes in all. */
bool fps_source_first_content(fps_source *source, uint64_t max_bytes, struct fps_digest *content,
                              GError **error);

/* A digest of the files' bytes and of all else that decides how they are read. Equal fingerprints
 * give equal records. It does not depend on the thread count. */
bool fps_source_fingerprint(fps_source *source, struct fps_digest *fingerprint, GError **error);

/* Call after reading. Damage to a compressed file often shows as a bad record before the
 * checksum is reached, so if `error` is set and names such a file, the damage replaces it. */
void fps_source_blame_damage(const fps_source *source, GError **error);

/* Fails if a file was modified since the source was opened. */
bool fps_source_check_unchanged(const fps_source *source, GError **error);
