#include "jobs/data/location.h"

#include "common/files.h"
#include "common/hub/checksums.h"
#include "common/hub/data_files.h"
#include "common/hub/environment.h"
#include "jobs/data/address.h"
#include "jobs/data/content.h"
#include "jobs/data/formats.h"
#include "jobs/data/members.h"

#include <errno.h>
#include <string.h>

enum { TEXT_STEP = 1 << 16, MAX_TEXT_BYTES = 1 << 30 };

char *fields_location(Fields *fields, const char *key, bool optional) {
    Item item = fields_item(fields, key);
    char *location = NULL;
    if (item.value || !optional) {
        const char *text = item_text(fields, item);
        location = is_address(text) ? g_strdup(text) : expand_path(text, item.place.folder);
        g_auto(Address) address = {0};
        g_autoptr(GError) error = NULL;
        if (!address_parse(location, &address, &error))
            fields_fail(fields, item.place, "in '%s', %s", key, error->message);
    }
    json_set(fields->resolved, key, json_new_string(location));
    return location;
}

static char *fetch(const Address *address, const char *sha256, GError **error) {
    if (address->kind == ADDRESS_WEB)
        return web_file_fetch(address->target, sha256, error);
    g_autofree char *path = address->kind == ADDRESS_HUB
                                ? dataset_file_fetch(address->dataset, address->file, error)
                                : g_strdup(address->target);
    if (!path || !sha256)
        return g_steal_pointer(&path);
    g_autofree char *found = file_sha256(path, error);
    return found && check_sha256(found, sha256, error) ? g_steal_pointer(&path) : NULL;
}

char *location_fetch(const char *location, const char *sha256, GError **error) {
    g_auto(Address) address = {0};
    if (!address_parse(location, &address, error))
        return NULL;
    char *path =
        fetch(&address, address.sha256 || address.kind == ADDRESS_PATH ? address.sha256 : sha256, error);
    if (!path)
        g_prefix_error(error, "%s: ", address.shown);
    return path;
}

static bool read_whole(Content *content, GString *text, GError **error) {
    char bytes[TEXT_STEP];
    ssize_t count;
    while ((count = content_next(content, bytes, sizeof bytes, error)) > 0)
        if (g_string_append_len(text, bytes, count)->len > MAX_TEXT_BYTES)
            return bad_input(error, "%s: a text file may take at most 1 GiB", content_name(content));
    return count == 0;
}

GString *location_read_text(const char *location, GError **error) {
    g_autoptr(Content) content = content_open(location, NULL, error);
    g_autoptr(GString) text = g_string_new(NULL);
    if (!content || !read_whole(content, text, error) || !check_is_text(content, text->str, text->len, error))
        return NULL;
    g_string_erase(text, 0, (gssize)bom_length(text->str, text->len));
    const char *end = NULL;
    if (g_utf8_validate_len(text->str, text->len, &end))
        return g_steal_pointer(&text);
    bad_input(error, "%s:%zu: the text is not UTF-8", content_name(content),
              1 + count_newlines(text->str, end - text->str));
    return NULL;
}

char **location_members(const char *location, GError **error) {
    g_auto(Address) address = {0};
    g_autofree char *path =
        address_parse(location, &address, error) ? location_fetch(location, NULL, error) : NULL;
    if (!path)
        return NULL;
    char **names = address.member ? g_new0(char *, 1) : members_list(path, error);
    if (!names)
        g_prefix_error(error, "%s: ", address.shown);
    return names;
}

char *cache_folder(const char *name, GError **error) {
    g_autofree char *below = g_build_filename("longhaul", name, NULL);
    g_autofree char *folder = user_cache_path(below);
    if (g_mkdir_with_parents(folder, 0700) == 0)
        return g_steal_pointer(&folder);
    bad_input(error, "cannot make %s: %s (XDG_CACHE_HOME moves the cache)", folder, g_strerror(errno));
    return NULL;
}
