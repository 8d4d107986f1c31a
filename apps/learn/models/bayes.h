#pragma once

#include "apps/app.h"

extern const struct fps_app fps_bayes_app;
