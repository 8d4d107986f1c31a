#include "common/input/ids/classes.h"

#include "common/base/text.h"
#include "common/input/ids/spellings.h"

struct fps_classes {
    GPtrArray *names;
    GHashTable *numbers; /* from 1, by key */
    fps_spellings *spellings;
};

fps_classes *fps_classes_new(void)
{
    fps_classes *classes = g_new(fps_classes, 1);
    *classes = (fps_classes){g_ptr_array_new_with_free_func(g_free),
                             g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                             fps_spellings_new()};
    return classes;
}

void fps_classes_free(fps_classes *classes)
{
    g_ptr_array_unref(classes->names);
    g_hash_table_unref(classes->numbers);
    fps_spellings_free(classes->spellings);
    g_free(classes);
}

/* The key of the names that are one class even within the training records. */
static char *key_of(struct fps_field name)
{
    char *number = fps_whole_number_key(name);
    if (number != NULL)
        return number;
    if (fps_field_among_any_case(name, (const char *[]){"true", "false", NULL}))
        return g_ascii_strdown(name.text, (gssize)name.size);
    return g_strndup(name.text, name.size);
}

/* NumPy's 1.000000000000000000e+00 is shown as 1. */
static char *spelling_of(struct fps_field name)
{
    return memchr(name.text, '.', name.size) != NULL ? key_of(name)
                                                     : g_strndup(name.text, name.size);
}

static void index_class(fps_classes *classes, uint32_t number)
{
    struct fps_field name = fps_text_field(classes->names->pdata[number]);
    g_hash_table_insert(classes->numbers, key_of(name), GUINT_TO_POINTER(number + 1));
    fps_spellings_add(classes->spellings, name, number);
}

bool fps_classes_add(fps_classes *classes, struct fps_field name)
{
    g_autofree char *key = key_of(name);
    if (g_hash_table_contains(classes->numbers, key))
        return false;
    g_ptr_array_add(classes->names, spelling_of(name));
    index_class(classes, classes->names->len - 1);
    return true;
}

static int by_value(const void *left, const void *right)
{
    double a = g_ascii_strtod(*(char *const *)left, NULL);
    double b = g_ascii_strtod(*(char *const *)right, NULL);
    return a != b ? (a > b) - (a < b) : fps_text_compare(left, right);
}

void fps_classes_sort(fps_classes *classes)
{
    GPtrArray *names = classes->names;
    bool numbers = true;
    double value = 0;
    for (unsigned i = 0; numbers && i < names->len; i++)
        numbers = fps_field_real(fps_text_field(names->pdata[i]), '.', &value);
    g_ptr_array_sort(names, numbers ? by_value : fps_text_compare);
    fps_spellings_free(classes->spellings);
    classes->spellings = fps_spellings_new();
    for (unsigned i = 0; i < names->len; i++)
        index_class(classes, i);
}

uint32_t fps_classes_count(const fps_classes *classes)
{
    return classes->names->len;
}

const char *fps_classes_name(const fps_classes *classes, uint32_t number)
{
    return classes->names->pdata[number];
}

uint32_t fps_classes_find(const fps_classes *classes, struct fps_field name)
{
    g_autofree char *key = key_of(name);
    unsigned number = GPOINTER_TO_UINT(g_hash_table_lookup(classes->numbers, key));
    return number > 0 ? number - 1 : fps_spellings_find(classes->spellings, name);
}
