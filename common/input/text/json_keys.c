#include "common/input/text/json_keys.h"

#include "common/input/text/json_object.h"

struct finder {
    fps_json_keys *keys;
    GQueue order;      /* of keys */
    GHashTable *links; /* in `order`, by key */
    GHashTable *met;   /* the keys of the current line */
    GList *previous;   /* that of the line's last key so far */
};

static void free_key(void *data)
{
    struct fps_json_key *key = data;
    g_free(key->name);
    g_free(key->array);
    g_free(key);
}

const struct fps_json_key *fps_json_keys_get(const fps_json_keys *keys, const char *name)
{
    const struct fps_json_key *key = g_hash_table_lookup(keys->by_name, name);
    g_autofree char *lower = key == NULL ? g_utf8_strdown(name, -1) : NULL;
    return key != NULL ? key : g_hash_table_lookup(keys->by_lower_case, lower);
}

const char *fps_json_keys_array(const fps_json_keys *keys, size_t column)
{
    return keys != NULL && column < keys->names->len
               ? fps_json_keys_get(keys, keys->names->pdata[column])->array
               : NULL;
}

static struct fps_json_key *add_key(struct finder *f, const char *name)
{
    struct fps_json_key *key = g_new0(struct fps_json_key, 1);
    key->name = g_strdup(name);
    g_hash_table_insert(f->keys->by_name, key->name, key);
    g_hash_table_insert(f->keys->by_lower_case, g_utf8_strdown(name, -1), key);
    g_queue_insert_after(&f->order, f->previous, key);
    g_hash_table_insert(f->links, key, f->previous != NULL ? f->previous->next : f->order.head);
    return key;
}

static void meet_key(const struct fps_json_walk *walk, json_t *value, size_t array_bytes)
{
    struct finder *f = walk->context;
    const char *name = walk->key->str;
    struct fps_json_key *key = (struct fps_json_key *)fps_json_keys_get(f->keys, name);
    if (key == NULL || (strcmp(key->name, name) != 0 && g_hash_table_contains(f->met, key)))
        key = add_key(f, name);
    if (key->array == NULL && (array_bytes > 0 || json_is_array(value)))
        key->array = g_strndup(name, array_bytes > 0 ? array_bytes : walk->key->len);
    g_hash_table_add(f->met, key);
    f->previous = g_hash_table_lookup(f->links, key);
}

/* The objects on the first lines, after one more reference to the fullest. */
static json_t *parse_head(const struct fps_text_block *head, size_t records)
{
    json_t *objects = json_array(), *fullest = NULL;
    const char *at = head->start;
    for (struct fps_field line; records-- > 0 && (line = fps_json_take_line(head, &at)).size > 0;) {
        json_t *object = fps_json_object_parse(line);
        fullest = json_object_size(object) > json_object_size(fullest) ? object : fullest;
        json_array_append_new(objects, object);
    }
    json_array_insert(objects, 0, fullest);
    return objects;
}

fps_json_keys *fps_json_keys_find(const struct fps_text_block *head, size_t records)
{
    fps_json_keys *keys = g_new(fps_json_keys, 1);
    *keys = (fps_json_keys){g_ptr_array_new_null_terminated(1, NULL, TRUE),
                            g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_key),
                            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    g_autoptr(GHashTable) links = g_hash_table_new(NULL, NULL), met = g_hash_table_new(NULL, NULL);
    struct finder f = {keys, G_QUEUE_INIT, links, met, NULL};
    g_autoptr(json_t) objects = parse_head(head, records);
    for (size_t i = 0; i < json_array_size(objects); i++) {
        g_hash_table_remove_all(met);
        f.previous = NULL;
        fps_json_object_walk(json_array_get(objects, i), meet_key, &f);
    }
    for (struct fps_json_key *key; (key = g_queue_pop_head(&f.order)) != NULL;) {
        key->column = keys->names->len;
        g_ptr_array_add(keys->names, key->name);
    }
    return keys;
}

void fps_json_keys_free(fps_json_keys *keys)
{
    g_hash_table_unref(keys->by_lower_case);
    g_hash_table_unref(keys->by_name);
    g_ptr_array_unref(keys->names);
    g_free(keys);
}
