#include "apps/app.h"
#include "apps/forecast/forecast.h"
#include "apps/lda/lda.h"
#include "apps/learn/models/bayes.h"
#include "apps/learn/models/gradient.h"
#include "apps/learn/models/kmeans.h"
#include "apps/mf/mf.h"
#include "apps/pagerank/pagerank.h"
#include "apps/plugin/plugin.h"

const struct fps_app *const fps_apps[] = {
    &fps_pagerank_app, &fps_mf_app,     &fps_lda_app,   &fps_plugin_app,   &fps_linear_app,
    &fps_mlp_app,      &fps_kmeans_app, &fps_bayes_app, &fps_forecast_app, NULL,
};
