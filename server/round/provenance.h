/* Provenance: which software has computed a job's model so far. A model's exact bits depend on the
 * version of flexps, and on the version and kernels of the BLAS if the job uses one. */
#pragma once

#include <stdbool.h>

enum {
    FPS_MAX_VARIANT_BYTES = 64
};

/* Enough of a set of names to tell whether it has more than one. Starts as zeros. */
struct fps_variants {
    char first[FPS_MAX_VARIANT_BYTES];
    char other[FPS_MAX_VARIANT_BYTES]; /* empty while all are the same */
};

struct fps_provenance {
    struct fps_variants versions;
    struct fps_variants blas; /* empty if the job has used none */
};

/* An empty `version` stands for a program that did not give one. */
void fps_provenance_add_version(struct fps_provenance *provenance, const char *version);

/* An empty `blas` stands for work that used none. */
void fps_provenance_add_blas(struct fps_provenance *provenance, const char *blas);

/* Whether all the names are terminated, for a provenance that was read from a file. */
bool fps_provenance_is_valid(const struct fps_provenance *provenance);

/* As in "0.2.0 and 0.2.1", or NULL if there is none. */
char *fps_variants_text(const struct fps_variants *variants);

/* Why the software may have changed the model's bits, or NULL if it was the same throughout. */
char *fps_provenance_mismatch(const struct fps_provenance *provenance);
