#include "server/round/provenance.h"

#include <glib.h>
#include <string.h>

#define UNKNOWN "unknown"

static void add(struct fps_variants *variants, const char *name)
{
    if (*variants->first == '\0')
        g_strlcpy(variants->first, name, sizeof variants->first);
    else if (*variants->other == '\0' &&
             strncmp(variants->first, name, sizeof variants->first - 1) != 0)
        g_strlcpy(variants->other, name, sizeof variants->other);
}

void fps_provenance_add_version(struct fps_provenance *provenance, const char *version)
{
    add(&provenance->versions, *version != '\0' ? version : UNKNOWN);
}

void fps_provenance_add_blas(struct fps_provenance *provenance, const char *blas)
{
    if (*blas != '\0')
        add(&provenance->blas, blas);
}

static bool are_terminated(const struct fps_variants *variants)
{
    return variants->first[FPS_MAX_VARIANT_BYTES - 1] == '\0' &&
           variants->other[FPS_MAX_VARIANT_BYTES - 1] == '\0';
}

bool fps_provenance_is_valid(const struct fps_provenance *provenance)
{
    return are_terminated(&provenance->versions) && are_terminated(&provenance->blas);
}

char *fps_variants_text(const struct fps_variants *variants)
{
    if (*variants->first == '\0')
        return NULL;
    return g_strconcat(variants->first, *variants->other != '\0' ? " and " : "", variants->other,
                       NULL);
}

char *fps_provenance_mismatch(const struct fps_provenance *provenance)
{
    const struct fps_variants *versions = &provenance->versions, *blas = &provenance->blas;
    if (strcmp(versions->first, UNKNOWN) == 0 || strcmp(versions->other, UNKNOWN) == 0)
        return g_strdup("a program that took part did not give its version of flexps");
    if (*versions->other != '\0')
        return g_strdup_printf("different versions of flexps took part: %s and %s", versions->first,
                               versions->other);
    if (*blas->other != '\0')
        return g_strdup_printf("its workers used different BLAS kernels or versions: %s and %s",
                               blas->first, blas->other);
    return NULL;
}
