/* Generated text corpora with planted topics, for tests of LDA. */
#pragma once

enum {
    PLANTED_TOPICS = 5,
    PLANTED_DOCUMENTS = 400,
};

/* Writes planted.txt and returns the text of a job on it. The first two letters of a word give its
 * planted topic. `members` are further JSON members of the job. */
const char *planted_job(const char *members);
