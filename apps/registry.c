#include "apps/app.h"
#include "apps/pagerank/pagerank.h"

const struct fps_app *const fps_apps[] = {
    &fps_pagerank_app,
    NULL,
};
