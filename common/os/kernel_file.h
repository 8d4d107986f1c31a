/* Reads the small text files of /proc and /sys, without allocating. */
#pragma once

#include <stdint.h>

struct fps_kernel_file {
    char text[8192];
};

/* Returns `file->text`, which holds the start of the file, or nothing if that cannot be read. */
char *fps_kernel_file_read(struct fps_kernel_file *file, const char *path);

/* The number after `key` on the first line that starts with `key`. It is `otherwise` if there is no
 * such line, or if that has a word such as "max" or a negative number. */
uint64_t fps_kernel_file_number(const char *text, const char *key, uint64_t otherwise);
