#include "common/input/ids/classes.h"

#include "common/base/text.h"

struct fps_classes {
    GPtrArray *names;
    GHashTable *numbers; /* from 1, by key */
};

fps_classes *fps_classes_new(void)
{
    fps_classes *classes = g_new(fps_classes, 1);
    *classes = (fps_classes){g_ptr_array_new_with_free_func(g_free),
                             g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return classes;
}

void fps_classes_free(fps_classes *classes)
{
    g_ptr_array_unref(classes->names);
    g_hash_table_unref(classes->numbers);
    g_free(classes);
}

/* The key that all spellings of a class share. With a leading zero, as in 007, a name is a code and
 * not a number. */
static char *key_of(struct fps_field name)
{
    double value = 0;
    bool is_code = name.size > 1 && name.text[0] == '0' && g_ascii_isdigit(name.text[1]);
    if (!is_code && fps_field_real(name, '.', &value) && fabs(value) < 0x1p53 &&
        value == floor(value))
        return g_strdup_printf("%" G_GINT64_FORMAT, (int64_t)value);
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

bool fps_classes_add(fps_classes *classes, struct fps_field name)
{
    if (fps_classes_find(classes, name) != FPS_NO_ID)
        return false;
    g_ptr_array_add(classes->names, spelling_of(name));
    return g_hash_table_insert(classes->numbers, key_of(name),
                               GUINT_TO_POINTER(classes->names->len));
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
    for (unsigned i = 0; i < names->len; i++)
        g_hash_table_insert(classes->numbers, key_of(fps_text_field(names->pdata[i])),
                            GUINT_TO_POINTER(i + 1));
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
    return number > 0 ? number - 1 : FPS_NO_ID;
}
