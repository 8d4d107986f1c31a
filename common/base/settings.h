/* Configuration settings: one table per struct drives parsing, defaults, dumping
 * and the JSON schema. A table ends with {0}.
 *
 *     static const struct fps_setting settings[] = {
 *         FPS_REAL(struct pagerank, damping, 0.85, 0, 1, "chance of following a link"),
 *         {0},
 *     };
 */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"

#include <stddef.h>
#include <stdint.h>

struct fps_setting;

/* Where a value came from. */
struct fps_setting_origin {
    const char *key;              /* its dotted name; "" at the top */
    const char *folder;           /* what paths are relative to; NULL for the current folder */
    const char *const *overrides; /* keys set on the command line, whose paths ignore `folder` */
};

/* A setting's value type. Modules may define their own. */
struct fps_setting_type {
    /* Fills the zeroed `field`. The message need not name the key. */
    bool (*parse)(const struct fps_setting *setting, json_t *value,
                  const struct fps_setting_origin *origin, void *field, GError **error);
    /* What `parse` would read back, or NULL if the field is unset. */
    json_t *(*dump)(const struct fps_setting *setting, const void *field);
    void (*clear)(const struct fps_setting *setting, void *field); /* may be NULL */
    const char *schema;                                            /* JSON Schema text */
};

struct fps_setting {
    const char *name;
    const struct fps_setting_type *type;
    size_t offset;
    const char *help;
    const char *default_json; /* the default as JSON text; NULL leaves the field zero */
    double min, max;
    const char *const *choices;        /* ends with NULL */
    const struct fps_setting *members; /* of a section */
    /* For a section whose first member is an option: the values of that option, separated by
     * spaces, for which this setting applies. Otherwise it is refused, and stays zero. NULL for
     * all. */
    const char *when;
};

/* A list that ends with NULL, such as the choices of a setting. */
#define FPS_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A count for which zero differs from unset. */
struct fps_optional {
    bool is_set;
    uint64_t value;
};

extern const struct fps_setting_type fps_type_optional;
extern const struct fps_setting_type fps_type_optional_flag; /* its value is 0 or 1 */
extern const struct fps_setting_type fps_type_flag;          /* bool */
extern const struct fps_setting_type fps_type_count;         /* uint64_t */
extern const struct fps_setting_type fps_type_integer;       /* int64_t */
extern const struct fps_setting_type fps_type_real;          /* double */
extern const struct fps_setting_type fps_type_text;          /* char *, not empty */
extern const struct fps_setting_type fps_type_choice;        /* char *, one of `choices` */
extern const struct fps_setting_type fps_type_option;        /* unsigned, an index into `choices` */
extern const struct fps_setting_type fps_type_texts;         /* GStrv, from one string or a list */
extern const struct fps_setting_type fps_type_path;    /* char *, made absolute unless it is "-" */
extern const struct fps_setting_type fps_type_paths;   /* GStrv of such paths */
extern const struct fps_setting_type fps_type_object;  /* json_t *, for its owner to parse */
extern const struct fps_setting_type fps_type_list;    /* json_t *, an array */
extern const struct fps_setting_type fps_type_section; /* a struct with a table of its own */

/* The name of a catch-all setting, which receives all keys unknown to its table as one object. */
#define FPS_OTHER_KEYS "*"

/* `kind` names a type above. Further arguments are designated initializers. */
#define FPS_SETTING(owner, field, kind, ...)                                                       \
    {                                                                                              \
        .name = #field, .type = &fps_type_##kind, .offset = offsetof(owner, field), __VA_ARGS__    \
    }
#define FPS_FLAG(owner, field, value, text)                                                        \
    FPS_SETTING(owner, field, flag, .default_json = #value, .help = (text))
#define FPS_COUNT(owner, field, value, low, high, text)                                            \
    FPS_SETTING(owner, field, count, .default_json = #value, .min = (low), .max = (high),          \
                .help = (text))
#define FPS_REAL(owner, field, value, low, high, text)                                             \
    FPS_SETTING(owner, field, real, .default_json = #value, .min = (low), .max = (high),           \
                .help = (text))
#define FPS_TEXT(owner, field, words) FPS_SETTING(owner, field, text, .help = (words))
#define FPS_SECTION(owner, field, table, text)                                                     \
    FPS_SETTING(owner, field, section, .members = (table), .help = (text))

/* Fills the zeroed `target` from `object`, which may be NULL. A key that is absent or null
 * takes its default. Errors are FPS_INVALID and start with the dotted key.
 * Clear the target afterwards, whether or not this succeeded. */
bool fps_settings_parse(const struct fps_setting *table, json_t *object,
                        const struct fps_setting_origin *origin, void *target, GError **error);

/* Every setting that has a value, defaults included. */
json_t *fps_settings_dump(const struct fps_setting *table, const void *source);
void fps_settings_clear(const struct fps_setting *table, void *target);
json_t *fps_settings_schema(const struct fps_setting *table);

/* Reads a file, or stdin for "-", that holds one JSON object. Errors name the file. */
json_t *fps_settings_load(const char *path, GError **error);

/* Sets the dotted `key` in `object`, creating sections on the way. Takes `value`. */
bool fps_settings_override(json_t *object, const char *key, json_t *value, GError **error);

/* For types: fails with "expected WHAT, not VALUE". */
static inline bool fps_setting_expected(const char *what, json_t *value, GError **error)
{
    g_autofree char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    return fps_fail(error, FPS_INVALID, "expected %s, not %.60s", what, text);
}
