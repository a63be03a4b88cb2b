// 128-bit hashes that name inputs and results.
#pragma once

#include "common/json.h"

#include <stdint.h>

typedef struct {
    uint64_t high, low;
} Digest;

enum { HEX_DIGITS = 16, DIGEST_DIGITS = 2 * HEX_DIGITS };

typedef struct {
    char text[DIGEST_DIGITS + 1];
} DigestText;

// Each folds one more value into the digest, which starts as {0}. Order and boundaries count.
void digest_bytes(Digest *digest, const void *bytes, size_t length);
void digest_text(Digest *digest, const char *text);    // NULL counts as ""
void digest_texts(Digest *digest, char *const *texts); // NULL, or a NULL-terminated list
void digest_integer(Digest *digest, uint64_t value);
void digest_real(Digest *digest, double value);
void digest_json(Digest *digest, const Json *value);
bool digest_file(Digest *digest, const char *path, GError **error);

int digest_compare(Digest a, Digest b);
DigestText digest_format(Digest digest);
void format_hex(uint64_t value, char *digits); // HEX_DIGITS of them, and no NUL

// Reads DIGEST_DIGITS hexadecimal digits from the start of `text`, which may be NULL.
bool digest_parse(const char *text, Digest *digest);
