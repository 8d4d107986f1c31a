/* The apps that train on labelled records by their gradients. They differ only in their params. */
#pragma once

#include "apps/app.h"

extern const struct fps_app fps_linear_app, fps_mlp_app;
