#include "common/model/weight_files.h"

#include "common/files.h"
#include "common/json.h"

static GPtrArray *read_shards(const char *folder, GError **error) {
    g_autofree char *path = g_build_filename(folder, SHARD_INDEX_FILE, NULL);
    g_autoptr(Json) index = json_load(path, error);
    if (!index)
        return NULL;
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) shards = g_ptr_array_new_with_free_func(g_free);
    bool safe = true;
    for (JsonMember m = json_first(json_get(index, "weight_map")); m.key && safe; m = json_next(m)) {
        const char *shard = json_string(m.value);
        safe = shard && is_safe_relative_path(shard);
        if (safe && g_hash_table_add(seen, (gpointer)shard))
            g_ptr_array_add(shards, g_strdup(shard));
    }
    if (!safe || !shards->len) {
        bad_input(error, "%s: 'weight_map' must map tensors to files inside the model's folder", path);
        return NULL;
    }
    g_ptr_array_sort(shards, ascending_texts);
    return g_steal_pointer(&shards);
}

GPtrArray *weight_files(const char *folder, bool sharded, GError **error) {
    if (sharded)
        return read_shards(folder, error);
    GPtrArray *files = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(files, g_strdup(WEIGHTS_FILE));
    return files;
}
