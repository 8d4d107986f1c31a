/* Generated corpora for tests. */
#pragma once

enum {
    PLANTED_TOPICS = 5,
    PLANTED_DOCUMENTS = 400,
};

/* The text of a job on planted.txt, which this writes. The first two letters of a word tell its
 * planted topic. `members` are further members of the job. */
const char *planted_job(const char *members);
