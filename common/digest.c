#include "common/digest.h"

#include <string.h>
#include <xxhash.h>

void digest_bytes(Digest *digest, const void *bytes, size_t length) {
    XXH128_hash_t added = XXH3_128bits(bytes, length);
    uint64_t both[] = {digest->high, digest->low, added.high64, added.low64};
    XXH128_hash_t folded = XXH3_128bits(both, sizeof both);
    *digest = (Digest){folded.high64, folded.low64};
}

void digest_text(Digest *digest, const char *text) {
    digest_bytes(digest, text, text ? strlen(text) : 0);
}

void digest_texts(Digest *digest, char *const *texts) {
    size_t count = 0;
    for (; texts && texts[count]; count++)
        digest_text(digest, texts[count]);
    digest_integer(digest, count);
}

void digest_integer(Digest *digest, uint64_t value) {
    digest_bytes(digest, &value, sizeof value);
}

void digest_real(Digest *digest, double value) {
    digest_bytes(digest, &value, sizeof value);
}

void digest_json(Digest *digest, const Json *value) {
    g_autofree char *text = value ? json_format(value) : NULL;
    digest_text(digest, text);
}

bool digest_file(Digest *digest, const char *path, GError **error) {
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, false, error);
    if (file)
        digest_bytes(digest, g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
    return file != NULL;
}

int digest_compare(Digest a, Digest b) {
    return a.high != b.high ? (a.high > b.high) - (a.high < b.high) : (a.low > b.low) - (a.low < b.low);
}

void format_hex(uint64_t value, char *digits) {
    for (int i = HEX_DIGITS - 1; i >= 0; i--, value >>= 4)
        digits[i] = "0123456789abcdef"[value & 15];
}

DigestText digest_format(Digest digest) {
    DigestText formatted = {0};
    format_hex(digest.high, formatted.text);
    format_hex(digest.low, formatted.text + HEX_DIGITS);
    return formatted;
}

// Has no branch on a digit's value, which could not be predicted.
static bool parse_hex(const char *digits, uint64_t *value) {
    uint64_t sum = 0;
    for (int i = 0; i < HEX_DIGITS; i++) {
        if (!g_ascii_isxdigit(digits[i]))
            return false;
        sum = sum << 4 | (uint64_t)((digits[i] & 15) + 9 * (digits[i] >> 6));
    }
    *value = sum;
    return true;
}

bool digest_parse(const char *text, Digest *digest) {
    *digest = (Digest){0};
    return text && parse_hex(text, &digest->high) && parse_hex(text + HEX_DIGITS, &digest->low);
}
