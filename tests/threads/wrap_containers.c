// Containers have no locks, and the libraries' own stores go unseen. So the usual calls count as an access to
// the container. In json-c even a reference count is not atomic.
#include "tests/threads/wrap.h"

#include <glib.h>
#include <json.h>

WRAP(json_object_object_add, int, json_object *object, const char *key, json_object *value) {
    note_write(object);
    return real_json_object_object_add(object, key, value);
}

WRAP(json_object_array_add, int, json_object *array, json_object *value) {
    note_write(array);
    return real_json_object_array_add(array, value);
}

WRAP(g_hash_table_insert, gboolean, GHashTable *table, void *key, void *value) {
    note_write(table);
    return real_g_hash_table_insert(table, key, value);
}

WRAP(g_hash_table_add, gboolean, GHashTable *table, void *key) {
    note_write(table);
    return real_g_hash_table_add(table, key);
}

WRAP(g_hash_table_remove, gboolean, GHashTable *table, const void *key) {
    note_write(table);
    return real_g_hash_table_remove(table, key);
}

WRAP(g_hash_table_lookup, void *, GHashTable *table, const void *key) {
    note_read(table);
    return real_g_hash_table_lookup(table, key);
}

WRAP(g_ptr_array_add, void, GPtrArray *array, void *item) {
    note_write(array);
    real_g_ptr_array_add(array, item);
}

WRAP(g_queue_push_tail, void, GQueue *queue, void *item) {
    note_write(queue);
    real_g_queue_push_tail(queue, item);
}

WRAP(g_queue_pop_head, void *, GQueue *queue) {
    note_write(queue);
    return real_g_queue_pop_head(queue);
}

WRAP(json_object_get, json_object *, json_object *value) {
    if (value)
        note_write(value);
    return real_json_object_get(value);
}

WRAP(json_object_put, int, json_object *value) {
    if (value)
        note_write(value);
    return real_json_object_put(value);
}
