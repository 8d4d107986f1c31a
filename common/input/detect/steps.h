/* The steps by which a head is detected. */
#pragma once

#include "common/input/detect/head.h"

/* Sets the separator of the head's dialect. Moves `text` past a line that only names it. */
bool fps_separator_detect(fps_head *head, struct fps_text_block *text, GError **error);

/* Whether a record of `sample` has names that the settings, the known columns or the format's roles
 * call for. */
bool fps_header_has_names(const fps_head *head, const fps_record_sample *sample,
                          const struct fps_record *record);

/* The same for the settings and the known columns alone. */
bool fps_header_has_expected_names(const fps_head *head, const struct fps_record *record);

/* How well a record names the worst named of the format's ids and texts. */
enum fps_name_match fps_header_match_roles(const fps_head *head, const struct fps_record *record);

enum fps_header_verdict {
    FPS_VERDICT_RECORD,
    FPS_VERDICT_HEADER,
    FPS_VERDICT_UNSURE,
};

/* What the line at `index` is, as far as a sequence of numbers or of row names in it shows. */
enum fps_header_verdict fps_header_judge_sequence(const fps_head *head,
                                                  const fps_record_sample *sample, size_t index);

/* Where the header and the records are in a sample. */
struct fps_header_position {
    const struct fps_record *header; /* or NULL */
    size_t first;                    /* the index of the first record of data */
};

/* Splits the comment above `top` that is most like a header: one of the last few that has known
 * names, or else the last with a word. `comment` starts as zeros, and gets at most one record. */
void fps_head_split_top_comment(const fps_head *head, const struct fps_text_block *text,
                                const fps_record_sample *top, fps_record_sample *comment);

/* `comment` is such a comment, or NULL. Sets head->line. */
bool fps_header_detect(fps_head *head, const fps_record_sample *sample,
                       const struct fps_record *comment, struct fps_header_position *position,
                       GError **error);

/* How the cells of one record compare with those below it. */
struct fps_header_votes {
    size_t odd;      /* words above numbers or dates, and the like */
    size_t mixed;    /* those of them whose column has a few other words */
    size_t rare;     /* words that never come again, in a column whose words do */
    size_t lonely;   /* those of them that are the only such word of their column */
    size_t numbers;  /* these two are cells like those below them */
    size_t familiar; /* words */
    size_t suspect;  /* the column of the first odd word, or else of a lonely one */
};

/* Compares the record at `index` with those from `below` on. */
struct fps_header_votes fps_header_votes_of(const fps_head *head, const fps_record_sample *sample,
                                            size_t index, size_t below);

/* Where most lines begin with a comment mark, as hashtags do, they are the records. */
bool fps_head_is_mostly_marked(const fps_head *head, const struct fps_text_block *text);

/* The shape of the records from `first` on. */
struct fps_record_shape fps_head_record_shape(const fps_head *head, const fps_record_sample *top,
                                              size_t first);

/* Whether the sample begins above the first plain record with a blank line, or with "#Nodes: 100"
 * where ids are numbers and no such line comes among them. */
bool fps_head_has_false_start(const fps_head *head, const fps_record_sample *top);

/* Above the first plain record, "#two words" has the shape of an edge too. */
bool fps_head_check_top_marks(const fps_head *head, const fps_record_sample *top, GError **error);
