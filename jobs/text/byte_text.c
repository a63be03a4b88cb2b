#include "jobs/text/byte_text.h"

#include "common/json.h"
#include "jobs/text/tokenizer/byte_level.h"

#include <glib/gstdio.h>

static char *tokenizer_file_text(void) {
    g_autoptr(Json) vocabulary = json_new_object();
    for (int id = 0; id < BYTE_TOKENS; id++) {
        g_autoptr(GString) token = g_string_new(NULL);
        byte_level_spell((TextSpan){&(char){(char)id}, 1}, token);
        json_set(vocabulary, token->str, json_new_int(id));
    }
    g_autofree char *ids = json_format(vocabulary);
    return g_strdup_printf(
        "{\"model\": {\"type\": \"BPE\", \"vocab\": %s, \"merges\": []}, \"decoder\": {\"type\": "
        "\"ByteLevel\"}, "
        "\"pre_tokenizer\": {\"type\": \"ByteLevel\", \"add_prefix_space\": false, \"use_regex\": true}}",
        ids);
}

// Tokenizers are read from folders, so this one is given a folder for a moment.
ModelText *byte_text_new(GError **error) {
    g_autofree char *folder = g_dir_make_tmp("longhaul-XXXXXX", error);
    if (!folder)
        return NULL;
    g_autofree char *path = g_build_filename(folder, "tokenizer.json", NULL);
    g_autofree char *contents = tokenizer_file_text();
    ModelText *text = g_file_set_contents(path, contents, -1, error) ? model_text_load(folder, error) : NULL;
    g_remove(path);
    g_rmdir(folder);
    return text;
}
