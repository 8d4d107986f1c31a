/* Finds the libraries that a shared object needs, without running any of its code. */
#pragma once

#include <glib.h>

#define FPS_LOADER_CACHE "/etc/ld.so.cache"

/* The paths of the shared object and of all that it needs, directly or not. A name is looked up in
 * the run paths, LD_LIBRARY_PATH and the loader's cache, and every match is listed, not only the
 * one that the loader will take. Only ELF files are listed, whatever the object names. */
GStrv fps_libraries_of(const char *path);
