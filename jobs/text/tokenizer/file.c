#include "jobs/text/tokenizer/file.h"

// As long as the escape that it replaces.
static const char stand_in[] = "\xEF\xB7\x90\xEF\xB7\xAF", nul_escape[] = "\\u0000";

// Passes over the JSON string that opens at `quote`, and replaces its NUL escapes if `hide` is set.
static char *pass_string(char *quote, bool hide) {
    char *c = quote + 1;
    for (; *c && *c != '"'; c++) {
        if (hide && strncmp(c, nul_escape, strlen(nul_escape)) == 0)
            memcpy(c, stand_in, sizeof stand_in - 1);
        c += *c == '\\' && c[1];
    }
    return c + (*c == '"');
}

static void hide_nuls_in_keys(char *text) {
    for (char *quote = strchr(text, '"'); quote;) {
        char *end = pass_string(quote, false);
        if (end[strspn(end, " \t\r\n")] == ':')
            pass_string(quote, true);
        quote = strchr(end, '"');
    }
}

Json *tokenizer_file_load(const char *path, Digest *contents, GError **error) {
    g_autofree char *text = NULL;
    gsize length = 0;
    if (!g_file_get_contents(path, &text, &length, error))
        return NULL;
    digest_bytes(contents, text, length);
    if (strstr(text, nul_escape))
        hide_nuls_in_keys(text);
    return json_parse(text, length, path, 1, error);
}

TextSpan tokenizer_file_key(const char *key, GString *buffer) {
    g_string_truncate(buffer, 0);
    for (const char *nul = strstr(key, stand_in); nul; nul = strstr(key, stand_in)) {
        g_string_append_c(g_string_append_len(buffer, key, nul - key), '\0');
        key = nul + strlen(stand_in);
    }
    return span_of_buffer(g_string_append(buffer, key));
}
