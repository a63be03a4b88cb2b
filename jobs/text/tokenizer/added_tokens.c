#include "jobs/text/tokenizer/added_tokens.h"

typedef struct TrieNode {
    struct TrieNode *child, *sibling;
    char byte;
    bool ends_token;
    AddedToken token;
} TrieNode;

struct AddedTokenFinder {
    TrieNode *roots[256]; // by first byte, so that most text is passed over in one look
    GPtrArray *nodes;
};

AddedTokenFinder *added_token_finder_new(void) {
    AddedTokenFinder *finder = g_new0(AddedTokenFinder, 1);
    finder->nodes = g_ptr_array_new_with_free_func(g_free);
    return finder;
}

void added_token_finder_free(AddedTokenFinder *finder) {
    if (finder)
        g_ptr_array_unref(finder->nodes);
    g_free(finder);
}

static TrieNode *find_sibling(TrieNode *node, char byte) {
    while (node && node->byte != byte)
        node = node->sibling;
    return node;
}

void added_token_finder_add(AddedTokenFinder *finder, TextSpan text, AddedToken token) {
    TrieNode *node = NULL;
    for (size_t i = 0; i < text.length; i++) {
        TrieNode **siblings = node ? &node->child : &finder->roots[(unsigned char)text.data[0]];
        node = find_sibling(*siblings, text.data[i]);
        if (!node) {
            node = g_new(TrieNode, 1);
            *node = (TrieNode){.sibling = *siblings, .byte = text.data[i]};
            *siblings = node;
            g_ptr_array_add(finder->nodes, node);
        }
    }
    if (node) {
        node->ends_token = true;
        node->token = token;
    }
}

// The longest token that starts at `start`, or NULL.
static const AddedToken *token_at(const AddedTokenFinder *finder, TextSpan text, size_t start, size_t *end) {
    const AddedToken *longest = NULL;
    const TrieNode *node = finder->roots[(unsigned char)text.data[start]];
    for (size_t i = start + 1; node; i++) {
        if (node->ends_token) {
            longest = &node->token;
            *end = i;
        }
        node = i < text.length ? find_sibling(node->child, text.data[i]) : NULL;
    }
    return longest;
}

// \w as Unicode's standard for regular expressions defines it.
static bool is_word_char(const char *text) {
    gunichar c = g_utf8_get_char(text);
    GUnicodeType type = g_unichar_type(c);
    bool is_joiner = c == 0x200C || c == 0x200D;
    bool is_enclosed_letter = (c >= 0x24B6 && c <= 0x24E9) || (c >= 0x1F130 && c <= 0x1F149) ||
                              (c >= 0x1F150 && c <= 0x1F169) || (c >= 0x1F170 && c <= 0x1F189);
    return g_unichar_isalpha(c) || g_unichar_ismark(c) || g_unichar_isdigit(c) || is_joiner ||
           is_enclosed_letter || type == G_UNICODE_LETTER_NUMBER || type == G_UNICODE_CONNECT_PUNCTUATION;
}

static bool touches_word(TextSpan text, size_t start, size_t end) {
    return (start > 0 && is_word_char(g_utf8_prev_char(text.data + start))) ||
           (end < text.length && is_word_char(text.data + end));
}

void added_tokens_split(const AddedTokenFinder *finder, TextSpan text, bool first, PipelineRun *between,
                        GArray *ids) {
    size_t done = 0;
    for (size_t start = 0, end = 1; start < text.length; start = end++) {
        const AddedToken *token = token_at(finder, text, start, &end);
        if (!token || (token->single_word && touches_word(text, start, end)))
            continue;
        TextSpan before = span_cut(text, done, MAX(done, start));
        pipeline_feed(between, token->lstrip ? span_trim_end(before, is_unicode_space) : before,
                      first && done == 0);
        g_array_append_vals(ids, &token->id, 1);
        // The search goes on from the token's own end, so it also finds tokens inside swallowed white space.
        done = token->rstrip
                   ? text.length - span_trim_start(span_from(text, MAX(done, end)), is_unicode_space).length
                   : end;
    }
    pipeline_feed(between, span_from(text, done), first && done == 0);
}
