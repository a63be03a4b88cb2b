#include "common/hub/environment.h"

#include "common/files.h"

#include <string.h>

enum { DEFAULT_SECONDS = 10, MAX_SECONDS = 600 };

// The first of these variables that is set and not empty.
#define FIRST_SET(...) first_set((const char *const[]){__VA_ARGS__, NULL})

static const char *first_set(const char *const *names) {
    for (; *names; names++) {
        const char *value = g_getenv(*names);
        if (value && *value)
            return value;
    }
    return NULL;
}

static bool is_on(const char *value) {
    static const char *const words[] = {"1", "on", "yes", "true", NULL};
    g_autofree char *lower = g_ascii_strdown(value ? value : "", -1);
    return g_strv_contains(words, lower);
}

static long seconds(const char *value) {
    double given = value ? g_ascii_strtod(value, NULL) : 0;
    return given >= 1 ? (long)MIN(given, MAX_SECONDS) : DEFAULT_SECONDS;
}

char *user_cache_path(const char *name) {
    const char *given = FIRST_SET("XDG_CACHE_HOME");
    g_autofree char *folder = expand_path(given ? given : "~/.cache", NULL);
    return g_build_filename(folder, name, NULL);
}

static char *path_under_home(const char *given, const char *name) {
    if (given)
        return expand_path(given, NULL);
    const char *hf_home = FIRST_SET("HF_HOME");
    g_autofree char *home = hf_home ? expand_path(hf_home, NULL) : user_cache_path("huggingface");
    return g_build_filename(home, name, NULL);
}

static char *read_token(void) {
    if (is_on(FIRST_SET("HF_HUB_DISABLE_IMPLICIT_TOKEN")))
        return NULL;
    g_autofree char *token = g_strdup(FIRST_SET("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"));
    g_autofree char *path = path_under_home(FIRST_SET("HF_TOKEN_PATH"), "token");
    if (!token && !g_file_get_contents(path, &token, NULL, NULL))
        return NULL;
    return *g_strstrip(token) ? g_steal_pointer(&token) : NULL;
}

bool hub_environment_read(HubEnvironment *environment, GError **error) {
    const char *endpoint = FIRST_SET("HF_ENDPOINT");
    *environment = (HubEnvironment){
        .endpoint = g_strdup(endpoint ? endpoint : "https://huggingface.co"),
        .cache = path_under_home(FIRST_SET("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"), "hub"),
        .token = read_token(),
        .ca_file = FIRST_SET("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"),
        .ca_folder = FIRST_SET("SSL_CERT_DIR"),
        .offline = is_on(FIRST_SET("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE")),
        .quiet = is_on(FIRST_SET("HF_HUB_DISABLE_PROGRESS_BARS")),
        .metadata_seconds = seconds(FIRST_SET("HF_HUB_ETAG_TIMEOUT")),
        .stall_seconds = seconds(FIRST_SET("HF_HUB_DOWNLOAD_TIMEOUT")),
    };
    while (g_str_has_suffix(environment->endpoint, "/"))
        environment->endpoint[strlen(environment->endpoint) - 1] = '\0';
    if (!g_str_has_prefix(environment->endpoint, "https://") &&
        !g_str_has_prefix(environment->endpoint, "http://"))
        return bad_input(error, "HF_ENDPOINT must start with https:// or http://");
    for (const char *c = environment->token; c && *c; c++)
        if (!g_ascii_isgraph(*c))
            return bad_input(error, "the hub token (HF_TOKEN, or the token file) must be one word of ASCII");
    return true;
}

void hub_environment_clear(HubEnvironment *environment) {
    g_free(environment->endpoint);
    g_free(environment->cache);
    g_free(environment->token);
}
