/* Class labels and their numbers. A name is text, except that 1, +1 and 1.0 are one whole number,
 * and that true and false match in any letter case. */
#pragma once

#include "common/input/ids/ids.h"
#include "common/input/text/field.h"

typedef struct fps_classes fps_classes;

fps_classes *fps_classes_new(void);
void fps_classes_free(fps_classes *classes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_classes, fps_classes_free)

/* Returns false, and keeps the earlier spelling, if the class is there already. */
bool fps_classes_add(fps_classes *classes, struct fps_field name);

/* Renumbers the classes: by value if all names are numbers, and otherwise by their bytes. */
void fps_classes_sort(fps_classes *classes);

uint32_t fps_classes_count(const fps_classes *classes);
const char *fps_classes_name(const fps_classes *classes, uint32_t number);

/* The number of a class, also by another spelling as spellings.h allows, or FPS_NO_ID. Any
 * thread. */
uint32_t fps_classes_find(const fps_classes *classes, struct fps_field name);
