/* Confines the child process that runs a plug-in.
 *
 * Landlock decides which files the child may open, and keeps it out of other processes' memory and
 * descriptors, even those of its own user. syscall_filter.h denies what Landlock does not cover. */
#pragma once

#include "apps/plugin/access.h"
#include "common/base/error.h"

/* Confines the calling process, which must have one thread, and all that it starts. It can still
 * load the plug-in at `path`. Fails if the kernel cannot enforce the sandbox. */
bool fps_sandbox_enter(const char *path, const struct fps_plugin_access *access, GError **error);

/* Fails if a path of `access` is missing, or if the sandbox would let a plug-in open one of
 * `private_paths`. Those may be NULL, and need not exist yet. */
bool fps_sandbox_check(const struct fps_plugin_access *access, const char *const *private_paths,
                       size_t count, GError **error);
