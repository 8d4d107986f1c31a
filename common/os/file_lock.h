/* File locks that also hold between the hosts of a network file system. They are locks of fcntl on
 * a plain file: a lock on a folder stays on its host, and flock on an NFS server does not exclude
 * that server's clients. A lock belongs to the open file, and ends when that is closed. */
#pragma once

#include <stdbool.h>

enum fps_lock_kind {
    FPS_UNLOCKED,
    FPS_SHARED,
    FPS_EXCLUSIVE,
};

/* Opens or creates `folder`/`name` for locking. -1, with errno, on failure. */
int fps_lock_file_open(const char *folder, const char *name);

/* Each `slot` of a file is a lock of its own, and changes from one kind to another atomically. Both
 * set errno on failure, which for a lock that is taken is EWOULDBLOCK. */
bool fps_file_lock(int fd, unsigned slot, enum fps_lock_kind kind);
bool fps_file_try_lock(int fd, unsigned slot, enum fps_lock_kind kind);

/* Whether the file is on a kind of file system that only one host mounts. */
bool fps_file_is_local(int fd);

/* Makes an NFS client forget which names it has found present or absent in `folder`. */
void fps_folder_revalidate(const char *folder);
