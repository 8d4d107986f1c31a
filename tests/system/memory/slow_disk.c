/* Preloaded into a server, this slows the writing of checkpoints to $SLOW_DISK_MB_PER_SECOND, so
 * that rounds overtake them. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
size_t fwrite(const void *restrict items, size_t item_bytes, size_t count, FILE *restrict file)
{
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fileno(file));
    const char *speed = getenv("SLOW_DISK_MB_PER_SECOND");
    if (speed != NULL && readlink(link, path, sizeof path - 1) > 0 &&
        strstr(path, "/checkpoints/") != NULL)
        usleep((useconds_t)(item_bytes * count / strtoul(speed, NULL, 10)));
    flockfile(file);
    size_t written = fwrite_unlocked(items, item_bytes, count, file);
    funlockfile(file);
    return written;
}
