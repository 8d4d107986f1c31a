/* Fashion-MNIST, from the folder that $FASHION_MNIST names. */
#pragma once

#include "tests/bench/support/bench.h"

enum {
    FASHION_CLASSES = 10
};

/* The folder, or NULL. */
const char *fashion_folder(void);

/* The members `input` and `test` of a job, on all the images or at sites. */
const char *fashion_members(bool federated);

/* The site, from 0, of a training image. `lot` is a random number from 0 to 1. */
typedef unsigned fashion_site_fn(unsigned label, double lot, unsigned sites);

/* Under the latter, three sites share nine tenths of each class. */
fashion_site_fn fashion_at_random, fashion_by_class;

/* Replaces the folders sites/w1, sites/w2 and so on. */
void fashion_share_out(unsigned sites, fashion_site_fn *site_of);
