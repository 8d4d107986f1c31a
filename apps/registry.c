/* The table of apps, in the order in which messages and the job schema list them. */
#include "apps/app.h"

#define EACH_APP(ROW)                                                                              \
    ROW(fps_pagerank_app)                                                                          \
    ROW(fps_mf_app)                                                                                \
    ROW(fps_lda_app)                                                                               \
    ROW(fps_plugin_app)                                                                            \
    ROW(fps_linear_app)                                                                            \
    ROW(fps_mlp_app)                                                                               \
    ROW(fps_kmeans_app)                                                                            \
    ROW(fps_bayes_app)                                                                             \
    ROW(fps_forecast_app)

#define DECLARE(app) extern const struct fps_app app;
#define ADDRESS(app) &(app),

EACH_APP(DECLARE)
const struct fps_app *const fps_apps[] = {EACH_APP(ADDRESS) NULL};
