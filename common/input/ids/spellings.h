/* Matches a class or a category to the known name that it is another spelling of. */
#pragma once

#include "common/input/ids/ids.h"

/* What two names may differ in and still have the same key. Each level includes those before it. */
enum fps_spelling_level {
    FPS_SPELLING_EXACT,
    FPS_SPELLING_UNICODE, /* composed or decomposed accents */
    FPS_SPELLING_CASE,    /* letter case, and the form of a whole number */
    FPS_SPELLING_BOOLEAN, /* true, t, yes, y, on and 1; false, f, no, n, off and 0 */
    FPS_SPELLING_LEVELS,
};

/* Keys of different levels differ. At FPS_SPELLING_BOOLEAN, NULL unless the name is a boolean. */
char *fps_spelling_key(struct fps_field name, enum fps_spelling_level level);

/* "1" for +1 or 1.0, and NULL unless the name is a whole number. With a leading zero, as in 007, a
 * name is a code and not a number. */
char *fps_whole_number_key(struct fps_field name);

/* Whether the name is a number and not a code. */
bool fps_name_is_number(struct fps_field name, double *value);

/* A set of known names, such as the categories of one column. */
typedef struct fps_spellings fps_spellings;

fps_spellings *fps_spellings_new(void);
void fps_spellings_free(fps_spellings *spellings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(fps_spellings, fps_spellings_free)

void fps_spellings_add(fps_spellings *spellings, struct fps_field name, uint32_t number);

/* Whether the names are booleans, perhaps beside a word or two such as "unknown". Otherwise F may
 * stand for female, N for north and 1 for the first of three. */
bool fps_spellings_are_boolean(const fps_spellings *spellings);

/* The number of the known name that is spelled most like `name`. FPS_NO_ID if there is none, or if
 * two are equally like it, as "Red" and "red" are to "RED". Any thread. */
uint32_t fps_spellings_find(const fps_spellings *spellings, struct fps_field name);
