#include "common/os/kernel_file.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

char *fps_kernel_file_read(struct fps_kernel_file *file, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd >= 0 ? read(fd, file->text, sizeof file->text - 1) : 0;
    if (fd >= 0)
        close(fd);
    file->text[got > 0 ? got : 0] = '\0';
    return file->text;
}

uint64_t fps_kernel_file_number(const char *text, const char *key, uint64_t otherwise)
{
    while (strncmp(text, key, strlen(key)) != 0) {
        if ((text = strchr(text, '\n')) == NULL)
            return otherwise;
        text++;
    }
    text += strlen(key);
    text += strspn(text, " \t");
    return *text >= '0' && *text <= '9' ? strtoull(text, NULL, 10) : otherwise;
}
