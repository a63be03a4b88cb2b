#include "jobs/text/tokenizer/byte_level.h"

// Printable Latin-1 bytes spell themselves. The rest take the characters from U+0100 up, in order.
enum { LOW_LETTERS = 0x100, MIDDLE_LETTERS = 0x121, SOFT_HYPHEN_LETTER = 0x143, SOFT_HYPHEN = 0xAD };

static gunichar letter_of(unsigned char byte) {
    if (byte <= ' ')
        return LOW_LETTERS + byte;
    if (byte >= 0x7F && byte <= 0xA0)
        return MIDDLE_LETTERS + byte - 0x7F;
    return byte == SOFT_HYPHEN ? SOFT_HYPHEN_LETTER : byte;
}

static int byte_of(gunichar letter) {
    unsigned char byte = letter == SOFT_HYPHEN_LETTER ? SOFT_HYPHEN
                         : letter >= MIDDLE_LETTERS   ? letter - MIDDLE_LETTERS + 0x7F
                                                      : letter % LOW_LETTERS;
    return letter_of(byte) == letter ? byte : -1;
}

void byte_level_spell(TextSpan bytes, GString *output) {
    for (size_t i = 0; i < bytes.length; i++) {
        gunichar letter = letter_of(bytes.data[i]);
        if (letter < 0x80)
            g_string_append_c(output, (char)letter);
        else
            g_string_append_unichar(output, letter);
    }
}

void byte_level_read(TextSpan token, GString *output) {
    size_t start = output->len;
    for (size_t i = 0; i < token.length; i += span_char_length(token, i)) {
        int byte = byte_of(g_utf8_get_char(token.data + i));
        if (byte < 0) {
            span_append(g_string_truncate(output, start), token);
            return;
        }
        g_string_append_c(output, (char)byte);
    }
}
