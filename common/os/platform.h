/* What a model's bits depend on besides its job: the build, and the kind of CPU. */
#pragma once

struct fps_platform {
    char version[32];
    char cpu[96];
};

struct fps_platform fps_platform_own(void);

/* From what a peer says. Either may be NULL, and is cut if it is too long. */
struct fps_platform fps_platform_of(const char *version, const char *cpu);
