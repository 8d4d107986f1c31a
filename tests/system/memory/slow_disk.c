/* Preloaded into a server, this slows the writing of checkpoints, so that rounds overtake them. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    BYTES_PER_MICROSECOND = 50
};

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
size_t fwrite(const void *restrict items, size_t item_bytes, size_t count, FILE *restrict file)
{
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fileno(file));
    if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/checkpoints/") != NULL)
        usleep((useconds_t)(item_bytes * count / BYTES_PER_MICROSECOND));
    flockfile(file);
    size_t written = fwrite_unlocked(items, item_bytes, count, file);
    funlockfile(file);
    return written;
}
