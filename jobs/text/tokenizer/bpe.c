#include "jobs/text/tokenizer/bpe.h"

#include "jobs/text/tokenizer/component.h"
#include "jobs/text/tokenizer/file.h"
#include "jobs/text/tokenizer/word_cache.h"

// Characters below this, which include the byte-level alphabet, are looked up without hashing.
enum { COMMON_CHARS = 0x180 };

struct Bpe {
    const Vocabulary *vocabulary;
    Merges *merges;
    uint32_t cache_owner;
    int32_t unknown_id;
    bool fuse_unknown;
    bool ignore_merges; // a word that is in the vocabulary is emitted whole
    int32_t char_ids[COMMON_CHARS];
    int32_t byte_ids[256]; // all NO_TOKEN without byte fallback
};

static bool check_settings(const Json *model, GError **error) {
    static const char *const types[] = {"BPE", NULL};
    static const char *const affixes[] = {"continuing_subword_prefix", "end_of_word_suffix"};
    if (json_kind(model) != JSON_OBJECT)
        return bad_input(error, "expected a mapping, not %s", json_kind_name(model));
    // Old files, such as GPT-2's, name no type.
    if (json_get(model, "type") && component_choice(model, "type", types, error) < 0)
        return false;
    if (json_number(json_get(model, "dropout"), 0) != 0)
        return bad_input(error, "\"dropout\" is not implemented");
    for (size_t i = 0; i < G_N_ELEMENTS(affixes); i++)
        if (json_length(json_get(model, affixes[i])))
            return bad_input(error, "\"%s\" is not implemented", affixes[i]);
    return true;
}

static bool read_vocabulary(const Json *tokens, Vocabulary *vocabulary, GError **error) {
    if (json_kind(tokens) != JSON_OBJECT)
        return bad_input(error, "\"vocab\" must be a mapping, not %s", json_kind_name(tokens));
    g_autoptr(GString) buffer = g_string_new(NULL);
    for (JsonMember token = json_first(tokens); token.key; token = json_next(token)) {
        TextSpan text = tokenizer_file_key(token.key, buffer);
        int64_t id = json_int(token.value, NO_TOKEN);
        if (!text.length)
            return bad_input(error, "vocab: an empty token is not implemented");
        if (id < 0 || id > MAX_TOKEN_ID || vocabulary_text(vocabulary, (int32_t)id).length) {
            g_autofree char *quoted = span_quote(text);
            return bad_input(error, "vocab: %s needs an id of its own, from 0 to %d", quoted, MAX_TOKEN_ID);
        }
        vocabulary_add(vocabulary, text, (int32_t)id);
    }
    return true;
}

static bool read_unknown_token(Bpe *bpe, const Json *token, GError **error) {
    bpe->unknown_id = vocabulary_id(bpe->vocabulary, span_of_json(token));
    if (!token || bpe->unknown_id != NO_TOKEN)
        return true;
    g_autofree char *quoted = span_quote(span_of_json(token));
    return bad_input(error, "unk_token %s is not in the vocabulary", quoted);
}

static void index_characters(Bpe *bpe, bool byte_fallback) {
    char text[8];
    for (gunichar c = 0; c < COMMON_CHARS; c++)
        bpe->char_ids[c] = vocabulary_id(bpe->vocabulary, (TextSpan){text, g_unichar_to_utf8(c, text)});
    for (int byte = 0; byte < 256; byte++) {
        g_snprintf(text, sizeof text, "<0x%02X>", byte);
        bpe->byte_ids[byte] = byte_fallback ? vocabulary_id(bpe->vocabulary, span_of(text)) : NO_TOKEN;
    }
}

Bpe *bpe_read(const Json *model, Vocabulary *vocabulary, GError **error) {
    Bpe *bpe = g_new0(Bpe, 1);
    bpe->vocabulary = vocabulary;
    bpe->cache_owner = word_cache_new_owner();
    if (check_settings(model, error) && read_vocabulary(json_get(model, "vocab"), vocabulary, error) &&
        read_unknown_token(bpe, json_get(model, "unk_token"), error))
        bpe->merges = merges_read(json_get(model, "merges"), vocabulary, error);
    if (!bpe->merges) {
        g_prefix_error(error, "model: ");
        bpe_free(bpe);
        return NULL;
    }
    bpe->fuse_unknown = json_flag(json_get(model, "fuse_unk"), false);
    bpe->ignore_merges = json_flag(json_get(model, "ignore_merges"), false);
    index_characters(bpe, json_flag(json_get(model, "byte_fallback"), false));
    return bpe;
}

void bpe_free(Bpe *bpe) {
    if (bpe)
        merges_free(bpe->merges);
    g_free(bpe);
}

static int32_t char_id(const Bpe *bpe, TextSpan character) {
    gunichar c = character.length == 1 ? (gunichar)character.data[0] : g_utf8_get_char(character.data);
    return c < COMMON_CHARS ? bpe->char_ids[c] : vocabulary_id(bpe->vocabulary, character);
}

static bool spell_in_bytes(const Bpe *bpe, TextSpan character, int32_t *ids) {
    for (size_t i = 0; i < character.length; i++) {
        ids[i] = bpe->byte_ids[(unsigned char)character.data[i]];
        if (ids[i] == NO_TOKEN)
            return false;
    }
    return true;
}

// Writes at most one id for each byte. As in `tokenizers`, an unknown character's token waits for the next
// character that has a token of its own, and with no unk_token the character is dropped.
static size_t spell(const Bpe *bpe, TextSpan word, int32_t *ids) {
    size_t count = 0;
    bool unknown_waits = false;
    while (word.length) {
        TextSpan character = span_cut(word, 0, span_char_length(word, 0));
        word = span_from(word, character.length);
        int32_t id = char_id(bpe, character);
        if (id == NO_TOKEN && spell_in_bytes(bpe, character, ids + count)) {
            count += character.length;
            continue;
        }
        if (unknown_waits && (id != NO_TOKEN || !bpe->fuse_unknown))
            ids[count++] = bpe->unknown_id;
        if (id != NO_TOKEN)
            ids[count++] = id;
        unknown_waits = id == NO_TOKEN && bpe->unknown_id != NO_TOKEN;
    }
    if (unknown_waits)
        ids[count++] = bpe->unknown_id;
    return count;
}

static void merge_word(const Bpe *bpe, MergeWork *work, TextSpan word, GArray *ids) {
    int32_t whole = bpe->ignore_merges ? vocabulary_id(bpe->vocabulary, word) : NO_TOKEN;
    if (whole != NO_TOKEN) {
        g_array_append_val(ids, whole);
        return;
    }
    size_t start = ids->len;
    g_array_set_size(ids, start + word.length);
    int32_t *tokens = &g_array_index(ids, int32_t, start);
    g_array_set_size(ids, start + merges_apply(bpe->merges, work, tokens, spell(bpe, word, tokens)));
}

void bpe_encode(const Bpe *bpe, MergeWork *work, TextSpan word, GArray *ids) {
    CachedWord *place = word_cache_place(word);
    if (word_cache_holds(place, bpe->cache_owner, word)) {
        g_array_append_vals(ids, place->ids, place->count);
        return;
    }
    size_t start = ids->len;
    merge_word(bpe, work, word, ids);
    word_cache_store(place, bpe->cache_owner, word, &g_array_index(ids, int32_t, start), ids->len - start);
}
