#pragma once

#include "apps/app.h"

extern const struct fps_app fps_kmeans_app;
