#include "jobs/metrics/jieba/jieba.h"

#include "jobs/metrics/jieba/dictionary.h"
#include "jobs/metrics/jieba/files.h"
#include "jobs/metrics/jieba/hmm.h"
#include "jobs/metrics/words.h"

#include <math.h>

struct Jieba {
    GMappedFile *files[JIEBA_FILES];
    Dictionary *dictionary;
    Hmm *hmm;
    double log_total;
};

// The likeliest way to cut the rest of a block, from some byte on.
typedef struct {
    double score;
    size_t word_length;
} Route;

static TextSpan text_of(const Jieba *jieba, JiebaFile which) {
    return (TextSpan){g_mapped_file_get_contents(jieba->files[which]),
                      g_mapped_file_get_length(jieba->files[which])};
}

const Jieba *jieba_shared(GError **error) {
    static GMutex lock;
    static Jieba jieba;
    g_mutex_lock(&lock);
    if (!jieba.dictionary && jieba_files_open(jieba.files, error)) {
        jieba.dictionary = dictionary_new(text_of(&jieba, JIEBA_WORDS));
        jieba.log_total = log((double)dictionary_total(jieba.dictionary));
        jieba.hmm = hmm_new(text_of(&jieba, JIEBA_STARTS), text_of(&jieba, JIEBA_TRANSITIONS),
                            text_of(&jieba, JIEBA_EMISSIONS));
    }
    const Jieba *loaded = jieba.dictionary ? &jieba : NULL;
    g_mutex_unlock(&lock);
    return loaded;
}

static size_t leading(TextSpan text, CharTest test) {
    return text.length - span_trim_start(text, test).length;
}

static bool is_digit(gunichar c) {
    return c >= '0' && c <= '9';
}

static bool is_alphanumeric(gunichar c) {
    return c < 0x80 && g_ascii_isalnum(c);
}

static bool is_joiner(gunichar c) {
    return c && c < 0x80 && strchr("+#&._%-", (int)c);
}

static bool is_in_block(gunichar c) {
    return is_han(c) || is_alphanumeric(c) || is_joiner(c);
}

// Letters and digits, with any decimals and a percent sign; or else a run of joiners.
static size_t ascii_word_length(TextSpan text) {
    size_t length = leading(text, is_alphanumeric);
    if (!length)
        return leading(text, is_joiner);
    if (span_starts_with(span_from(text, length), span_of("."))) {
        size_t decimals = leading(span_from(text, length + 1), is_digit);
        length += decimals ? decimals + 1 : 0;
    }
    return length + span_starts_with(span_from(text, length), span_of("%"));
}

// Characters that the route left single may make up unknown words, unless together they are a known one.
static void cut_singles(const Jieba *jieba, TextSpan singles, GArray *words) {
    bool known = dictionary_count(jieba->dictionary, singles) > 0;
    for (size_t length = 0; singles.length; singles = span_from(singles, length)) {
        size_t han = known ? 0 : leading(singles, is_han);
        length = known ? span_char_length(singles, 0) : han ? han : ascii_word_length(singles);
        if (han > HAN_BYTES)
            hmm_cut(jieba->hmm, span_cut(singles, 0, length), words);
        else
            words_add(words, span_cut(singles, 0, length));
    }
}

// `onward[n]` is the route from n bytes further on. Of two equal routes, the one with the longer word wins.
static Route best_route(const Jieba *jieba, TextSpan rest, const Route *onward) {
    Route best = {-INFINITY, 0};
    uint64_t lengths = dictionary_lengths(jieba->dictionary, g_utf8_get_char(rest.data));
    for (size_t length = 0; lengths && (length = __builtin_ctzll(lengths)) <= rest.length;
         lengths &= lengths - 1) {
        uint32_t count = dictionary_count(jieba->dictionary, span_cut(rest, 0, length));
        if (!count)
            continue;
        double score = log(count) - jieba->log_total + onward[length].score;
        if (score >= best.score)
            best = (Route){score, length};
    }
    size_t single = span_char_length(rest, 0);
    return best.word_length ? best : (Route){onward[single].score - jieba->log_total, single};
}

static void cut_block(const Jieba *jieba, TextSpan block, GArray *words) {
    g_autofree Route *routes = g_new0(Route, block.length + 1);
    for (size_t at = block.length; at;) {
        at = g_utf8_prev_char(block.data + at) - block.data;
        routes[at] = best_route(jieba, span_from(block, at), routes + at);
    }
    for (size_t start = 0, end = 0; start < block.length; start = end) {
        while (end < block.length && routes[end].word_length == span_char_length(block, end))
            end += routes[end].word_length;
        if (end > start) {
            cut_singles(jieba, span_cut(block, start, end), words);
        } else {
            end += routes[start].word_length;
            words_add(words, span_cut(block, start, end));
        }
    }
}

void jieba_cut(const Jieba *jieba, TextSpan text, GArray *words) {
    for (size_t length = 0; text.length; text = span_from(text, length)) {
        length = leading(text, is_in_block);
        if (length) {
            cut_block(jieba, span_cut(text, 0, length), words);
        } else {
            length = span_starts_with(text, span_of("\r\n")) ? 2 : span_char_length(text, 0);
            words_add(words, span_cut(text, 0, length));
        }
    }
}
