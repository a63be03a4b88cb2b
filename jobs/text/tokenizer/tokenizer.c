#include "jobs/text/tokenizer/tokenizer.h"

#include "jobs/text/tokenizer/added_tokens.h"
#include "jobs/text/tokenizer/bpe.h"
#include "jobs/text/tokenizer/decoder.h"
#include "jobs/text/tokenizer/file.h"
#include "jobs/text/tokenizer/post_processor.h"

struct Tokenizer {
    Vocabulary *vocabulary; // the model's
    Vocabulary *added;
    GHashTable *added_texts; // AddedText by id
    int32_t next_added_id;
    // In the order that text passes through them.
    AddedTokenFinder *original_finder;
    TextPipeline normalizer;
    AddedTokenFinder *normalized_finder;
    TextPipeline pre_tokenizer;
    Bpe *model;
    PostProcessor post_processor;
    TokenDecoder *decoder;
};

typedef struct {
    bool special;
    GString *text; // normalized if the token is: it is both found and decoded in that form
} AddedText;

static void free_added_text(void *pointer) {
    AddedText *added = pointer;
    g_string_free(added->text, TRUE);
    g_free(added);
}

static void collect(void *buffer, TextSpan text, bool first G_GNUC_UNUSED) {
    span_append(buffer, text);
}

static bool register_token(Tokenizer *tokenizer, TextSpan content, AddedToken token, bool special,
                           GError **error) {
    AddedText *added = g_new(AddedText, 1);
    *added = (AddedText){special, g_string_new(NULL)};
    g_hash_table_insert(tokenizer->added_texts, GINT_TO_POINTER(token.id), added);
    vocabulary_add(tokenizer->added, content, token.id);
    if (token.normalized) {
        g_auto(PatternSearch) search = {0};
        g_auto(PipelineRun) run = {&tokenizer->normalizer, &search, collect, added->text, {0}};
        pipeline_feed(&run, content, true);
        if (search.error)
            return bad_input(error, "%s", search.error->message);
    } else {
        span_append(added->text, content);
    }
    added_token_finder_add(token.normalized ? tokenizer->normalized_finder : tokenizer->original_finder,
                           span_of_buffer(added->text), token);
    return true;
}

TextSpan tokenizer_token_content(const Json *token) {
    return span_of_json(json_kind(token) == JSON_OBJECT ? json_get(token, "content") : token);
}

bool tokenizer_add_token(Tokenizer *tokenizer, const Json *token, bool special, GError **error) {
    if (!json_string(token) && !json_string(json_get(token, "content")))
        return bad_input(error, "a token must be a string, or a mapping whose \"content\" is one");
    TextSpan text = tokenizer_token_content(token);
    if (!text.length || vocabulary_id(tokenizer->added, text) != NO_TOKEN)
        return true;
    int32_t id = vocabulary_id(tokenizer->vocabulary, text);
    if (id == NO_TOKEN)
        id = tokenizer->next_added_id;
    if (vocabulary_text(tokenizer->added, id).length)
        return bad_input(error, "two added tokens would share the id %d", id);
    tokenizer->next_added_id = MAX(tokenizer->next_added_id, id + 1);
    special = special || json_flag(json_get(token, "special"), false);
    AddedToken flags = {.id = id,
                        .normalized = json_flag(json_get(token, "normalized"), !special),
                        .single_word = json_flag(json_get(token, "single_word"), false),
                        .lstrip = json_flag(json_get(token, "lstrip"), false),
                        .rstrip = json_flag(json_get(token, "rstrip"), false)};
    return register_token(tokenizer, text, flags, special, error);
}

static bool read_added_tokens(Tokenizer *tokenizer, const Json *tokens, GError **error) {
    if (tokens && json_kind(tokens) != JSON_ARRAY)
        return bad_input(error, "\"added_tokens\" must be a list, not %s", json_kind_name(tokens));
    tokenizer->next_added_id = vocabulary_size(tokenizer->vocabulary);
    for (size_t i = 0; i < json_length(tokens); i++) {
        if (!tokenizer_add_token(tokenizer, json_at(tokens, i), false, error)) {
            g_prefix_error(error, "added token %zu: ", i + 1);
            return false;
        }
    }
    return true;
}

static bool read_parts(Tokenizer *tokenizer, const Json *file, GError **error) {
    tokenizer->model = bpe_read(json_get(file, "model"), tokenizer->vocabulary, error);
    if (!tokenizer->model || !pipeline_read_normalizer(&tokenizer->normalizer, file, error) ||
        !pipeline_read_pre_tokenizer(&tokenizer->pre_tokenizer, &tokenizer->normalizer, file, error) ||
        !post_processor_read(&tokenizer->post_processor, file, error))
        return false;
    tokenizer->decoder = token_decoder_read(file, error);
    return tokenizer->decoder && read_added_tokens(tokenizer, json_get(file, "added_tokens"), error);
}

Tokenizer *tokenizer_load(const char *path, Digest *contents, GError **error) {
    g_autoptr(Json) file = tokenizer_file_load(path, contents, error);
    if (!file)
        return NULL;
    Tokenizer *tokenizer = g_new0(Tokenizer, 1);
    tokenizer->vocabulary = vocabulary_new();
    tokenizer->added = vocabulary_new();
    tokenizer->added_texts = g_hash_table_new_full(NULL, NULL, NULL, free_added_text);
    tokenizer->original_finder = added_token_finder_new();
    tokenizer->normalized_finder = added_token_finder_new();
    if (read_parts(tokenizer, file, error))
        return tokenizer;
    g_prefix_error(error, "%s: ", path);
    tokenizer_free(tokenizer);
    return NULL;
}

void tokenizer_free(Tokenizer *tokenizer) {
    if (!tokenizer)
        return;
    token_decoder_free(tokenizer->decoder);
    post_processor_clear(&tokenizer->post_processor);
    bpe_free(tokenizer->model);
    pipeline_clear(&tokenizer->pre_tokenizer);
    added_token_finder_free(tokenizer->normalized_finder);
    pipeline_clear(&tokenizer->normalizer);
    added_token_finder_free(tokenizer->original_finder);
    g_hash_table_unref(tokenizer->added_texts);
    vocabulary_free(tokenizer->added);
    vocabulary_free(tokenizer->vocabulary);
    g_free(tokenizer);
}

int32_t tokenizer_id(const Tokenizer *tokenizer, TextSpan token) {
    int32_t id = vocabulary_id(tokenizer->added, token);
    return id != NO_TOKEN ? id : vocabulary_id(tokenizer->vocabulary, token);
}

int tokenizer_id_limit(const Tokenizer *tokenizer) {
    return MAX(vocabulary_id_limit(tokenizer->vocabulary), vocabulary_id_limit(tokenizer->added));
}

// All that changes while one text is encoded.
typedef struct {
    const Tokenizer *tokenizer;
    GArray *ids;
    PipelineRun normalizer, pre_tokenizer;
    MergeWork merge_work;
} Encoding;

static void encode_word(void *context, TextSpan word, bool first G_GNUC_UNUSED) {
    Encoding *encoding = context;
    bpe_encode(encoding->tokenizer->model, &encoding->merge_work, word, encoding->ids);
}

static void encode_normalized(void *context, TextSpan text, bool first) {
    Encoding *encoding = context;
    added_tokens_split(encoding->tokenizer->normalized_finder, text, first, &encoding->pre_tokenizer,
                       encoding->ids);
}

GArray *tokenizer_encode(const Tokenizer *tokenizer, TextSpan text, bool add_special, GError **error) {
    g_autoptr(GArray) ids = g_array_sized_new(FALSE, FALSE, sizeof(int32_t), text.length / 4 + 1);
    g_auto(PatternSearch) search = {0};
    Encoding encoding = {.tokenizer = tokenizer, .ids = ids};
    encoding.normalizer = (PipelineRun){&tokenizer->normalizer, &search, encode_normalized, &encoding, {0}};
    encoding.pre_tokenizer = (PipelineRun){&tokenizer->pre_tokenizer, &search, encode_word, &encoding, {0}};
    added_tokens_split(tokenizer->original_finder, text, true, &encoding.normalizer, ids);
    pipeline_run_clear(&encoding.normalizer);
    pipeline_run_clear(&encoding.pre_tokenizer);
    merge_work_clear(&encoding.merge_work);
    if (search.error) {
        g_propagate_error(error, g_steal_pointer(&search.error));
        return NULL;
    }
    if (add_special)
        post_processor_apply(&tokenizer->post_processor, ids);
    return g_steal_pointer(&ids);
}

// Empty for a token that decoding leaves out.
static TextSpan decodable_text(const Tokenizer *tokenizer, int32_t id, bool keep_special) {
    const AddedText *added = g_hash_table_lookup(tokenizer->added_texts, GINT_TO_POINTER(id));
    if (!added)
        return vocabulary_text(tokenizer->vocabulary, id);
    return added->special && !keep_special ? span_of("") : span_of_buffer(added->text);
}

GString *tokenizer_decode(const Tokenizer *tokenizer, const int32_t *ids, size_t count, bool keep_special) {
    TextSpan *tokens = g_new(TextSpan, count);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        tokens[kept] = decodable_text(tokenizer, ids[i], keep_special);
        kept += tokens[kept].length > 0;
    }
    GString *text = g_string_new(NULL);
    token_decoder_decode(tokenizer->decoder, tokens, kept, text);
    g_free(tokens);
    return text;
}

void tokenizer_append_bytes(const Tokenizer *tokenizer, int32_t id, GString *output) {
    TextSpan token = decodable_text(tokenizer, id, false);
    if (token.length)
        token_decoder_bytes(tokenizer->decoder, token, output);
}
