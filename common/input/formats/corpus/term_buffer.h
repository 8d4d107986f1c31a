/* What the corpus formats share: the reader's context, and a buffer of terms for each thread. */
#pragma once

#include "common/input/formats/corpus/corpus.h"
#include "common/input/ids/dictionary.h"
#include "common/input/reader/reader.h"
#include "common/input/text/cell.h"

struct fps_corpus_reader {
    const fps_source *source;
    const struct fps_input *input;
    struct fps_plan *plan;
    fps_reader *reader;
    fps_spool *spool;
    void *const *buffers; /* a struct fps_term_buffer for each thread */
    size_t file;
    const void *context; /* the format's own */
    struct fps_word_rule word_rule;
    bool keeps_blank_lines;

    /* Documents get temporary ids as threads meet them, and their numbers once all are known. */
    uint64_t temp_ids;
    /* Set by a format that declares its documents, and uses their numbers as temporary ids. */
    uint32_t declared_documents, declared_words;
};

/* Where a document was found. */
struct fps_document_position {
    uint64_t line;
    uint32_t file, temp_id;
    const char *id; /* or NULL */
};

/* Buffers one thread's terms for the spool. It is the state of a format's record handler. */
struct fps_term_buffer {
    struct fps_corpus_reader *parent;
    FPS_LIST(struct fps_document_position) documents;
    GStringChunk *ids;
    uint32_t word_bound; /* numbered words are below it, counting from 0 */
    struct fps_term *block;
    size_t block_count;

    /* For the current document. */
    GArray *terms;
    GString *words;
    GArray *positions; /* by word: its index in `terms`, if it is there */
    struct fps_lookups lookups;
};

struct fps_term_buffer *fps_term_buffer_new(struct fps_corpus_reader *ctx,
                                            fps_dictionary *dictionary);
void fps_term_buffer_free(void *buffer);

/* Hands the terms so far to the spool. */
bool fps_term_buffer_flush(struct fps_term_buffer *buffer, GError **error);

/* The end_block of a format's record handler. */
void fps_term_buffer_end_block(void *buffer);

bool fps_term_buffer_add_term(struct fps_term_buffer *buffer, struct fps_term term, GError **error);

/* Adds a document with the words and counts in buffer->terms. An empty `id` means none. */
bool fps_term_buffer_add_document(struct fps_term_buffer *buffer, uint64_t line,
                                  struct fps_field id, GError **error);

/* Adds a document with the words of `text`. */
bool fps_term_buffer_add_text(struct fps_term_buffer *buffer, uint64_t line, struct fps_field id,
                              struct fps_field text, GError **error);

/* Parses a whole number from `min` to `max`. */
bool fps_cell_between(struct fps_cell cell, uint32_t min, uint32_t max, uint32_t *value,
                      GError **error);

/* Each reads every file, and sets the record counts. */
bool fps_corpus_text_read(struct fps_corpus_reader *ctx, GError **error);
bool fps_corpus_csv_read(struct fps_corpus_reader *ctx, GError **error);
bool fps_corpus_uci_read(struct fps_corpus_reader *ctx, GError **error);
bool fps_corpus_ldac_read(struct fps_corpus_reader *ctx, GError **error);
