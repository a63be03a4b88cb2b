#include "worker/model/safetensors.h"

#include "common/json.h"
#include "common/model/weight_files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LENGTH_BYTES = 8, MAX_HEADER_BYTES = 100 * 1000 * 1000 };

typedef struct {
    char *path;
    int descriptor;
} Shard;

struct Safetensors {
    GPtrArray *shards;
    GHashTable *tensors; // by name
};

static void shard_free(void *data) {
    Shard *shard = data;
    if (shard->descriptor >= 0)
        close(shard->descriptor);
    g_free(shard->path);
    g_free(shard);
}

bool safetensors_read(const StoredTensor *tensor, uint64_t offset, size_t bytes, void *out, GError **error) {
    for (size_t done = 0; done < bytes;) {
        ssize_t got = pread(tensor->descriptor, (char *)out + done, bytes - done,
                            (off_t)(tensor->offset + offset + done));
        if (got > 0)
            done += got;
        else if (got == 0)
            return bad_input(error, "%s: the file is cut off; download or copy it again", tensor->path);
        else if (errno != EINTR)
            return bad_input(error, "%s: %s", tensor->path, g_strerror(errno));
    }
    return true;
}

// `data` is the part of the file after its header.
static bool add_tensor(Safetensors *files, const StoredTensor *data, JsonMember entry, GError **error) {
    const Json *shape = json_get(entry.value, "shape"), *offsets = json_get(entry.value, "data_offsets");
    const char *dtype = json_string(json_get(entry.value, "dtype"));
    int64_t begin = json_int(json_at(offsets, 0), -1), end = json_int(json_at(offsets, 1), -1);
    if (!dtype || json_kind(shape) != JSON_ARRAY || begin < 0 || end < begin)
        return bad_input(error, "%s: tensor %s needs a dtype, a shape and rising data_offsets", data->path,
                         entry.key);
    if ((uint64_t)end > data->bytes)
        return bad_input(error,
                         "%s: the file is cut off: it has %" G_GUINT64_FORMAT
                         " bytes, but tensor %s ends at byte "
                         "%" G_GUINT64_FORMAT "; download or copy it again",
                         data->path, data->offset + data->bytes, entry.key, data->offset + (uint64_t)end);
    const StoredTensor *earlier = safetensors_find(files, entry.key);
    if (earlier)
        return bad_input(error, "%s: tensor %s is also in %s", data->path, entry.key, earlier->path);
    StoredTensor *tensor = g_memdup2(data, sizeof *data);
    g_strlcpy(tensor->dtype, dtype, sizeof tensor->dtype);
    tensor->dimensions = (int)json_length(shape);
    for (size_t i = 0; i < G_N_ELEMENTS(tensor->shape); i++)
        tensor->shape[i] = json_int(json_at(shape, i), -1);
    tensor->offset += begin;
    tensor->bytes = end - begin;
    g_hash_table_insert(files->tensors, g_strdup(entry.key), tensor);
    return true;
}

// Moves `file` past the header.
static Json *read_header(StoredTensor *file, GError **error) {
    uint64_t length = 0;
    if (!safetensors_read(file, 0, LENGTH_BYTES, &length, error))
        return NULL;
    if (memcmp(&length, "version ", LENGTH_BYTES) == 0) {
        bad_input(error, "%s: this is a Git LFS pointer, not the weights; run `git lfs pull`", file->path);
        return NULL;
    }
    length = GUINT64_FROM_LE(length);
    if (length > MAX_HEADER_BYTES) {
        bad_input(error, "%s: not a safetensors file: its header would be longer than 100 MB", file->path);
        return NULL;
    }
    g_autofree char *text = g_malloc(length + 1);
    if (!safetensors_read(file, LENGTH_BYTES, length, text, error))
        return NULL;
    file->offset = LENGTH_BYTES + length;
    file->bytes -= MIN(file->bytes, file->offset);
    return json_parse(text, length, file->path, 1, error);
}

static bool add_shard(Safetensors *files, const char *folder, const char *name, GError **error) {
    Shard *shard = g_new(Shard, 1);
    shard->path = g_build_filename(folder, name, NULL);
    g_ptr_array_add(files->shards, shard);
    shard->descriptor = open(shard->path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (shard->descriptor < 0 || fstat(shard->descriptor, &status))
        return bad_input(error, "%s: %s", shard->path, g_strerror(errno));
    StoredTensor data = {.path = shard->path, .descriptor = shard->descriptor, .bytes = status.st_size};
    g_autoptr(Json) header = read_header(&data, error);
    for (JsonMember entry = json_first(header); entry.key; entry = json_next(entry))
        if (strcmp(entry.key, "__metadata__") != 0 && !add_tensor(files, &data, entry, error))
            return false;
    return header != NULL;
}

static bool add_shards(Safetensors *files, const char *folder, GError **error) {
    g_autofree char *single = g_build_filename(folder, WEIGHTS_FILE, NULL);
    g_autofree char *index = g_build_filename(folder, SHARD_INDEX_FILE, NULL);
    bool sharded = !g_file_test(single, G_FILE_TEST_EXISTS) && g_file_test(index, G_FILE_TEST_EXISTS);
    g_autoptr(GPtrArray) names = weight_files(folder, sharded, error);
    for (guint i = 0; names && i < names->len; i++)
        if (!add_shard(files, folder, names->pdata[i], error))
            return false;
    return names != NULL;
}

Safetensors *safetensors_open(const char *folder, GError **error) {
    Safetensors *files = g_new(Safetensors, 1);
    files->shards = g_ptr_array_new_with_free_func(shard_free);
    files->tensors = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (add_shards(files, folder, error))
        return files;
    safetensors_free(files);
    return NULL;
}

void safetensors_free(Safetensors *files) {
    if (!files)
        return;
    g_hash_table_unref(files->tensors);
    g_ptr_array_unref(files->shards);
    g_free(files);
}

const StoredTensor *safetensors_find(const Safetensors *files, const char *name) {
    return g_hash_table_lookup(files->tensors, name);
}

GList *safetensors_names(const Safetensors *files) {
    return g_list_sort(g_hash_table_get_keys(files->tensors), (GCompareFunc)strcmp);
}
