#include "jobs/retrieval/terms.h"

#include <utf8proc.h>
#include <xxhash.h>
#ifdef HAVE_STEMMER
#include <libstemmer.h>
#endif

enum { DOTTED_CAPITAL_I = 0x130, CAPITAL_SIGMA = 0x3A3, FINAL_SIGMA = 0x3C2, LONGEST_STOP_WORD = 5 };

// Lucene's list, which bm25s calls "en".
static const char *const stop_words[] = {
    "an",    "and",  "are",   "as",    "at",   "be",   "but", "by",  "for",  "if",   "in",
    "into",  "is",   "it",    "no",    "not",  "of",   "on",  "or",  "such", "that", "the",
    "their", "then", "there", "these", "they", "this", "to",  "was", "will", "with", NULL};

static bool is_letter(TextSpan text, size_t at) {
    return at < text.length && g_unichar_isalpha(g_utf8_get_char(text.data + at));
}

// Moves past a run of word characters and the character after it, and counts the run's.
static size_t take_run(TextSpan *text, GString *word) {
    size_t at = 0, count = 0;
    g_string_truncate(word, 0);
    while (at < text->length) {
        char byte = text->data[at];
        if (!(byte & 0x80)) {
            at++;
            if (!g_ascii_isalnum(byte) && byte != '_')
                break;
            g_string_append_c(word, byte >= 'A' && byte <= 'Z' ? (char)(byte - 'A' + 'a') : byte);
            count++;
            continue;
        }
        gunichar c = g_utf8_get_char(text->data + at);
        at += span_char_length(*text, at);
        if (!g_unichar_isalnum(c))
            break;
        bool final = c == CAPITAL_SIGMA && count && !is_letter(*text, at);
        g_string_append_unichar(word, final ? FINAL_SIGMA : utf8proc_tolower((utf8proc_int32_t)c));
        count++;
        if (c == DOTTED_CAPITAL_I) // Python's lower case ends in a combining dot, which is no word character
            break;
    }
    *text = span_from(*text, at);
    return count;
}

bool next_word(TextSpan *text, GString *word) {
    while (text->length)
        if (take_run(text, word) >= 2)
            return true;
    return false;
}

struct Stemmer {
    struct sb_stemmer *snowball; // or NULL
};

#ifdef HAVE_STEMMER
bool stemmer_is_built_in(void) {
    return true;
}

Stemmer *stemmer_new(bool stems) {
    Stemmer stemmer = {stems ? sb_stemmer_new("english", "UTF_8") : NULL};
    g_assert(!stems || stemmer.snowball);
    return g_memdup2(&stemmer, sizeof stemmer);
}

void stemmer_free(Stemmer *stemmer) {
    g_clear_pointer(&stemmer->snowball, sb_stemmer_delete);
    g_free(stemmer);
}

static TextSpan stem(Stemmer *stemmer, TextSpan word) {
    if (!stemmer->snowball)
        return word;
    const sb_symbol *text =
        sb_stemmer_stem(stemmer->snowball, (const sb_symbol *)word.data, (int)word.length);
    g_assert(text); // out of memory
    return (TextSpan){(const char *)text, sb_stemmer_length(stemmer->snowball)};
}
#else
bool stemmer_is_built_in(void) {
    return false;
}

Stemmer *stemmer_new(bool stems) {
    g_assert(!stems);
    return g_new0(Stemmer, 1);
}

void stemmer_free(Stemmer *stemmer) {
    g_free(stemmer);
}

static TextSpan stem(G_GNUC_UNUSED Stemmer *stemmer, TextSpan word) {
    return word;
}
#endif

static bool is_stop_word(TextSpan word) {
    for (const char *const *stop = stop_words; word.length <= LONGEST_STOP_WORD && *stop; stop++)
        if (**stop == *word.data && span_equal(word, span_of(*stop)))
            return true;
    return false;
}

bool word_term(Stemmer *stemmer, TextSpan word, Term *term) {
    if (is_stop_word(word))
        return false;
    TextSpan text = stem(stemmer, word);
    *term = XXH3_64bits(text.data, text.length);
    return true;
}

GArray *text_terms(bool stems, TextSpan text) {
    g_autoptr(Stemmer) stemmer = stemmer_new(stems);
    g_autoptr(GString) word = g_string_new(NULL);
    GArray *terms = g_array_new(FALSE, FALSE, sizeof(Term));
    for (Term term; next_word(&text, word);)
        if (word_term(stemmer, span_of_buffer(word), &term))
            g_array_append_val(terms, term);
    return terms;
}
