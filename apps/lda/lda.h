/* The app `lda`: topic modelling by latent Dirichlet allocation, with collapsed Gibbs sampling.
 *
 * A unit is some documents, and its state is the topic of each of their tokens. A sweep takes
 * several rounds. In each, a unit samples one stripe (a range) of its tokens against the round's
 * counts plus its own changes, and pushes those changes. */
#pragma once

#include "apps/app.h"

extern const struct fps_app fps_lda_app;
