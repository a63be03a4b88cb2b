// Decoders come in a fixed order here, which is that of every model family: replace text in each token, turn
// tokens into bytes, join them, strip the ends. Any other order is refused.
#include "jobs/text/tokenizer/decoder.h"

#include "jobs/text/tokenizer/byte_level.h"
#include "jobs/text/tokenizer/component.h"
#include "jobs/text/tokenizer/pattern.h"

enum { MAX_REPLACEMENT_BYTES = 64 };

typedef enum { PHASE_NONE, PHASE_REPLACE, PHASE_BYTES, PHASE_FUSE, PHASE_STRIP } Phase;

struct TokenDecoder {
    Phase phase;       // of the last decoder read
    bool spaced;       // with no decoder at all, spaces part the tokens
    TextPattern *mark; // a literal, or NULL
    GString *replacement;
    bool drop_first_marks; // the first token's marks are removed, not replaced
    bool byte_level, byte_fallback;
    GString *strip_text;
    int64_t strip_start, strip_stop; // how often at most to remove it from each end
};

static bool enter_phase(TokenDecoder *decoder, Phase phase, GError **error) {
    bool in_order = phase == PHASE_STRIP ? decoder->phase == PHASE_FUSE : decoder->phase < phase;
    decoder->phase = phase;
    return in_order || bad_input(error, "not implemented at this place in the sequence");
}

static bool read_replace(void *target, const Json *component, GError **error) {
    TokenDecoder *decoder = target;
    TextSpan content;
    if (!enter_phase(decoder, PHASE_REPLACE, error) || !component_text(component, "content", &content, error))
        return false;
    if (json_has(json_get(component, "pattern"), "Regex"))
        return bad_input(error, "a \"Regex\" pattern is not implemented");
    if (content.length > MAX_REPLACEMENT_BYTES)
        return bad_input(error, "\"content\" may take at most %d bytes", MAX_REPLACEMENT_BYTES);
    span_append(decoder->replacement, content);
    decoder->mark = text_pattern_read(component, error);
    return decoder->mark != NULL;
}

static bool read_metaspace(void *target, const Json *component, GError **error) {
    TokenDecoder *decoder = target;
    TextSpan mark;
    MetaspaceScheme scheme = METASPACE_ALWAYS;
    if (!enter_phase(decoder, PHASE_REPLACE, error) || !component_metaspace(component, &mark, &scheme, error))
        return false;
    decoder->mark = text_pattern_literal(mark);
    g_string_assign(decoder->replacement, " ");
    decoder->drop_first_marks = scheme != METASPACE_NEVER;
    return true;
}

static bool read_byte_level(void *target, const Json *component G_GNUC_UNUSED, GError **error) {
    TokenDecoder *decoder = target;
    decoder->byte_level = true;
    return enter_phase(decoder, PHASE_BYTES, error) && enter_phase(decoder, PHASE_FUSE, error);
}

static bool read_byte_fallback(void *target, const Json *component G_GNUC_UNUSED, GError **error) {
    TokenDecoder *decoder = target;
    decoder->byte_fallback = true;
    return enter_phase(decoder, PHASE_BYTES, error);
}

static bool read_fuse(void *decoder, const Json *component G_GNUC_UNUSED, GError **error) {
    return enter_phase(decoder, PHASE_FUSE, error);
}

static bool read_strip(void *target, const Json *component, GError **error) {
    TokenDecoder *decoder = target;
    TextSpan content;
    if (!enter_phase(decoder, PHASE_STRIP, error) || !component_text(component, "content", &content, error))
        return false;
    span_append(decoder->strip_text, content);
    decoder->strip_start = json_int(json_get(component, "start"), 0);
    decoder->strip_stop = json_int(json_get(component, "stop"), 0);
    return content.length == span_char_length(content, 0) ||
           bad_input(error, "\"content\" must be one character");
}

TokenDecoder *token_decoder_read(const Json *file, GError **error) {
    static const ComponentReader readers[] = {
        {"Replace", read_replace},
        {"Metaspace", read_metaspace},
        {"ByteLevel", read_byte_level},
        {"ByteFallback", read_byte_fallback},
        {"Fuse", read_fuse},
        {"Strip", read_strip},
        {NULL, NULL},
    };
    TokenDecoder *decoder = g_new0(TokenDecoder, 1);
    decoder->spaced = !json_get(file, "decoder");
    decoder->replacement = g_string_new(NULL);
    decoder->strip_text = g_string_new(NULL);
    if (!components_read(&(ComponentFamily){"decoder", "decoders", readers}, file, decoder, error))
        g_clear_pointer(&decoder, token_decoder_free);
    return decoder;
}

void token_decoder_free(TokenDecoder *decoder) {
    if (!decoder)
        return;
    text_pattern_free(decoder->mark);
    g_string_free(decoder->replacement, TRUE);
    g_string_free(decoder->strip_text, TRUE);
    g_free(decoder);
}

// The byte that a token such as "<0x0A>" names, or -1.
static int fallback_byte(const TokenDecoder *decoder, TextSpan token) {
    if (!decoder->byte_fallback || token.length != 6 || !span_starts_with(token, span_of("<0x")) ||
        token.data[5] != '>' || !g_ascii_isxdigit(token.data[3]) || !g_ascii_isxdigit(token.data[4]))
        return -1;
    return g_ascii_xdigit_value(token.data[3]) * 16 + g_ascii_xdigit_value(token.data[4]);
}

static void append_token(const TokenDecoder *decoder, TextSpan token, bool first, GString *output) {
    int byte = fallback_byte(decoder, token);
    if (byte >= 0) {
        g_string_append_c(output, (char)byte);
        return;
    }
    g_autoptr(GString) replaced = NULL;
    if (decoder->mark) {
        replaced = g_string_new(NULL);
        TextSpan replacement =
            first && decoder->drop_first_marks ? span_of("") : span_of_buffer(decoder->replacement);
        text_pattern_replace(decoder->mark, NULL, token, replacement, replaced);
        token = span_of_buffer(replaced);
    }
    if (decoder->spaced && !first)
        g_string_append_c(output, ' ');
    if (decoder->byte_level)
        byte_level_read(token, output);
    else
        span_append(output, token);
}

void token_decoder_bytes(const TokenDecoder *decoder, TextSpan token, GString *output) {
    append_token(decoder, token, false, output);
}

// A run of fallback bytes that is not UTF-8 as a whole becomes one U+FFFD for each byte.
static void check_byte_run(GString *bytes, size_t start) {
    TextSpan run = span_from(span_of_buffer(bytes), start);
    if (span_valid_length(run) == run.length)
        return;
    g_string_truncate(bytes, start);
    for (size_t i = 0; i < run.length; i++)
        g_string_append_unichar(bytes, 0xFFFD);
}

static TextSpan strip(const TokenDecoder *decoder, TextSpan text) {
    TextSpan part = span_of_buffer(decoder->strip_text);
    for (int64_t i = 0; i < decoder->strip_start && span_starts_with(text, part); i++)
        text = span_from(text, part.length);
    for (int64_t i = 0; i < decoder->strip_stop && span_ends_with(text, part); i++)
        text.length -= part.length;
    return text;
}

void token_decoder_decode(const TokenDecoder *decoder, const TextSpan *tokens, size_t count,
                          GString *output) {
    g_autoptr(GString) bytes = g_string_new(NULL);
    size_t run_start = 0;
    for (size_t i = 0; i < count; i++) {
        append_token(decoder, tokens[i], i == 0, bytes);
        if (fallback_byte(decoder, tokens[i]) < 0)
            run_start = bytes->len;
        else if (i + 1 == count || fallback_byte(decoder, tokens[i + 1]) < 0)
            check_byte_run(bytes, run_start);
    }
    span_append_repaired(output, strip(decoder, span_of_buffer(bytes)));
}
