/* Faults of a disk: filling up, and changing what it has stored. */
#pragma once

#include "tests/support/system/command.h"

/* Mounts a disk of this size, for a test that is added unless test_lacks_mounts(). The mount is the
 * test process's own, and ends with it and its children. Call it before starting a thread. */
void disk_mount_small(const char *folder, unsigned size_mib);

/* Makes this file take all the space that is left. */
void disk_fill(const char *path);

/* Inverts bytes in place, so that a process which has the file open or mapped sees it. `position`
 * is from 0 for the start to 1 for the end. False if the file is absent or too short. */
bool disk_flip(const char *path, double position, size_t count);

/* The same for the lowest bit of one byte, after which a digit is still a digit. */
bool disk_flip_bit(const char *path, double position);

/* The paths of the files at any depth below a folder, sorted. */
GStrv disk_files(const char *folder);

/* The largest file below a folder. */
const char *disk_largest_file(const char *folder);

/* Whether the file is there under the name that flexps gives a damaged one. */
bool disk_has_set_aside(const char *path);
