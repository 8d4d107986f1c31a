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

/* The site, from 0, of a training image. `uniform` is a random number from 0 to 1. */
typedef unsigned fashion_site_fn(unsigned label, double uniform, unsigned sites);

/* An IID and a non-IID split. Under fashion_by_class, three sites share nine tenths of each
 * class. */
fashion_site_fn fashion_at_random, fashion_by_class;

/* Partitions the training images into the folders sites/w1, sites/w2 and so on, which it
 * replaces. */
void fashion_partition(unsigned sites, fashion_site_fn *site_of);
