#include "jobs/data/address.h"

#include "common/files.h"
#include "common/hub/checksums.h"
#include "common/hub/hub.h"

#include <string.h>

#define HUB_PREFIX "hf://datasets/"

bool is_address(const char *location) {
    const char *scheme = g_uri_peek_scheme(location);
    return scheme && g_str_has_prefix(location + strlen(scheme), "://");
}

// Cuts the suffix out of `text`, and returns its value.
static char *take_suffix(char *text, const char *key, const char *other_key) {
    char *start = strstr(text, key);
    if (!start)
        return NULL;
    const char *value = start + strlen(key), *end = strstr(value, other_key);
    end = end ? end : value + strlen(value);
    char *taken = g_strndup(value, end - value);
    memmove(start, end, strlen(end) + 1);
    return taken;
}

static bool parse_hub(Address *address, GError **error) {
    g_autoptr(GRegex) form = g_regex_new("^(?i:" HUB_PREFIX ")([^/@]+/[^/@]+)"
                                         "(@refs/(?:convert/\\w+|pr/\\d+)|@[^/]+)?/(.+)\\z",
                                         G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (g_regex_match(form, address->target, 0, &match)) {
        g_auto(GStrv) parts = g_match_info_fetch_all(match);
        g_autofree char *revision = g_uri_unescape_string(parts[2], NULL);
        address->dataset = g_strconcat(parts[1], revision, NULL);
        address->file = g_strdup(parts[3]);
        if (revision && hub_is_id(address->dataset) && is_safe_relative_path(address->file))
            return true;
    }
    return bad_input(error, "an address on the hub has the form " HUB_PREFIX "OWNER/NAME[@REVISION]/FILE");
}

static bool parse_web(Address *address, GError **error) {
    g_autoptr(GUri) uri = g_uri_parse(address->target, G_URI_FLAGS_ENCODED, NULL);
    if (!uri || !*g_uri_get_host(uri) || strchr(address->target, ' '))
        return bad_input(error, "this is not a valid address; write a space as %%20");
    g_free(address->shown);
    address->shown = g_uri_to_string_partial(uri, G_URI_HIDE_USERINFO | G_URI_HIDE_QUERY);
    return true;
}

static bool parse_target(Address *address, GError **error) {
    if (address->sha256 && !is_hex(address->sha256, SHA256_DIGITS))
        return bad_input(error, "#sha256= takes %d hexadecimal digits", SHA256_DIGITS);
    if (!is_address(address->target))
        return true;
    // A misspelt checksum must not pass for none.
    if (strchr(address->target, '#'))
        return bad_input(error, "after '#', an address takes only sha256=HEX and member=NAME");
    const char *scheme = g_uri_peek_scheme(address->target);
    address->kind = strcmp(scheme, "hf") == 0 ? ADDRESS_HUB : ADDRESS_WEB;
    if (address->kind == ADDRESS_HUB)
        return parse_hub(address, error);
    if (strcmp(scheme, "https") == 0 || strcmp(scheme, "http") == 0)
        return parse_web(address, error);
    return bad_input(error, "%s:// is not supported; give a path, an https:// address or " HUB_PREFIX "...",
                     scheme);
}

bool address_parse(const char *location, Address *address, GError **error) {
    *address = (Address){.target = g_strdup(location)};
    g_autofree char *sha256 = take_suffix(address->target, "#sha256=", "#member=");
    address->sha256 = sha256 ? g_ascii_strdown(sha256, -1) : NULL;
    address->member = take_suffix(address->target, "#member=", "#sha256=");
    address->shown = g_strdup(address->target);
    if (parse_target(address, error))
        return true;
    g_prefix_error(error, "%s: ", address->shown);
    return false;
}

void address_clear(Address *address) {
    g_free(address->target);
    g_free(address->shown);
    g_free(address->sha256);
    g_free(address->member);
    g_free(address->dataset);
    g_free(address->file);
}
