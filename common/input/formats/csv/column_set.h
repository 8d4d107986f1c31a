/* A column set: the columns of a CSV file of labelled records, and what each is used for. */
#pragma once

#include "common/input/text/column_batch.h"

enum {
    FPS_MAX_COLUMNS = 1000000
};

enum fps_column_use {
    FPS_USE_NONE,
    FPS_USE_ID,
    FPS_USE_LABEL,
    FPS_USE_NUMBER, /* this and the later ones are features */
    FPS_USE_CATEGORY,
    FPS_USE_BLANK, /* no cell showed which of the two it is; it is read as a number */
    FPS_USES,
};

struct fps_column_info {
    char *name; /* "3" without a header, and "column 3" for an empty name */
    enum fps_column_use use;
    /* Of a feature. A date is used as a number, and the words of a text as categories. */
    enum fps_column_type type;
    struct fps_column_notation notation;
};

/* Starts as zeros. */
typedef struct fps_column_set {
    FPS_LIST(struct fps_column_info) columns;
    bool has_header;
    GHashTable *by_name; /* the columns that are in use */
} fps_column_set;

static inline bool fps_column_use_is_feature(enum fps_column_use use)
{
    return use >= FPS_USE_NUMBER;
}

/* Adds a column of the type that its use implies. Fails with FPS_CONFLICT if the name is too long,
 * or if two columns in use share it. */
bool fps_column_set_add(fps_column_set *column_set, const char *name, enum fps_column_use use,
                        GError **error);

/* Lets a column that comes into use be found by its name. Fails likewise. */
bool fps_column_set_index(fps_column_set *column_set, size_t column, GError **error);

/* Adds a column's type and notation to its JSON object, where they are not those of plain numbers
 * and categories; and the reverse, which returns false if they are damaged. */
void fps_column_info_dump(const struct fps_column_info *info, json_t *object);
bool fps_column_info_load(struct fps_column_info *info, const json_t *object);

/* The column in use that has this name in any letter case, or FPS_NO_COLUMN. */
size_t fps_column_set_find(const fps_column_set *column_set, const char *name);

/* As fps_column_set_find, but a key that matches no name may be a column number from 1. */
size_t fps_column_set_resolve(const fps_column_set *column_set, const char *key);

/* The first column with this use, or FPS_NO_COLUMN. */
size_t fps_column_set_first_with_use(const fps_column_set *column_set, enum fps_column_use use);

/* The category name of a cell. 3.0 becomes 3, since pandas writes that in any column with a missing
 * value. True and TRUE (pandas, Excel, R) become true, and likewise false. */
struct fps_field fps_category_name(struct fps_field cell);

void fps_column_set_clear(fps_column_set *column_set);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fps_column_set, fps_column_set_clear)
