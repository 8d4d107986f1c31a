/* Keeps a state folder to one host at a time, where a mount option such as NFS's nolock hides each
 * host's locks from the others. The symbolic link `host` then names the host that uses the folder.
 */
#pragma once

#include "common/base/error.h"

#include <sys/types.h>

/* Fails with FPS_CONFLICT if another host has the folder. `lock_fd` is the folder's lock file. */
bool fps_host_claim(const char *folder, int lock_fd, GError **error);

/* The last server of a host gives the claim up. */
void fps_host_release(const char *folder, int lock_fd);

/* Whether `mountinfo`, as in /proc/self, gives the device such an option. */
bool fps_mount_hides_locks(const char *mountinfo, dev_t device);
