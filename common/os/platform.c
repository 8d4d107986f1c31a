#include <config.h>

#include "common/os/platform.h"

#include <glib.h>
#include <sys/auxv.h>
#include <sys/utsname.h>

#ifdef __x86_64__
#include <cpuid.h>

/* Uses CPUID, because a sandbox may hide /proc/cpuinfo. */
static char *describe_cpu(void)
{
    unsigned brand[3][4] = {{0}};
    for (unsigned i = 0; i < 3; i++)
        __get_cpuid(0x80000002 + i, &brand[i][0], &brand[i][1], &brand[i][2], &brand[i][3]);
    g_autofree char *name = g_strstrip(g_strndup((const char *)brand, sizeof brand));
    return g_strdup_printf("%s (%s)", name,
                           __builtin_cpu_supports("avx512f") ? "AVX-512"
                           : __builtin_cpu_supports("avx2")  ? "AVX2"
                                                             : "SSE2");
}
#else
static char *describe_cpu(void)
{
    return g_strdup_printf("(features %lx)", getauxval(AT_HWCAP));
}
#endif

struct fps_platform fps_platform_local(void)
{
    struct utsname system;
    uname(&system);
    g_autofree char *model = describe_cpu();
    g_autofree char *cpu = g_strconcat(system.machine, " ", model, NULL);
    return fps_platform_of(PACKAGE_VERSION, cpu);
}

struct fps_platform fps_platform_of(const char *version, const char *cpu)
{
    struct fps_platform platform = {0};
    g_strlcpy(platform.version, version != NULL ? version : "", sizeof platform.version);
    g_strlcpy(platform.cpu, cpu != NULL ? cpu : "", sizeof platform.cpu);
    return platform;
}
