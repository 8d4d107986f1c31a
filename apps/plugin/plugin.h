/* The app `plugin`: runs a user's own update function over a graph. Each vertex is a parameter with
 * one row of doubles, and its in-arcs are its records. The first round initializes the rows, and
 * each further round is an iteration. Only workers have the plug-in, so only they can check a job
 * against it. */
#pragma once

#include "apps/app.h"

extern const struct fps_app fps_plugin_app;
