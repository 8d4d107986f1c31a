#include "tests/support/data/corpora.h"

#include "apps/lda/generate.h"
#include "tests/support/support.h"

const char *planted_job(const char *members)
{
    const char *path = test_path("planted.txt");
    FILE *out = fopen(path, "we");
    ck_assert_ptr_nonnull(out);
    struct fps_corpus_generator generator = {PLANTED_DOCUMENTS, 300, PLANTED_TOPICS, 40, 1};
    uint64_t records = 0;
    ck_assert(fps_generate_corpus(&generator, out, &records, NULL));
    ck_assert_int_eq(fclose(out), 0);
    return test_format(
        "{\"app\": \"lda\", \"name\": \"planted\", \"input\": {\"path\": \"%s\"}, %s}", path,
        members);
}
