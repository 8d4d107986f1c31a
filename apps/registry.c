#include "apps/app.h"
#include "apps/pagerank/pagerank.h"
#include "apps/plugin/plugin.h"

const struct fps_app *const fps_apps[] = {
    &fps_pagerank_app,
    &fps_plugin_app,
    NULL,
};
