#include "jobs/metrics/jieba/hmm.h"

#include "jobs/metrics/words.h"

// A character's place in its word. Of two equally likely states jieba takes the later in this order.
typedef enum { BEGIN, END, MIDDLE, SINGLE, STATES } State;
static const char state_letters[] = "BEMS";
static const State predecessors[STATES][2] = {{END, SINGLE}, {BEGIN, MIDDLE}, {BEGIN, MIDDLE}, {END, SINGLE}};

enum { HAN_COUNT = LAST_HAN - FIRST_HAN + 1 };

// jieba's logarithm of zero. It is finite, and swallows whatever is added to it.
static const double NEVER = -3.14e100;

struct Hmm {
    double starts[STATES], transitions[STATES][STATES], emissions[STATES][HAN_COUNT];
};

// A key is a state's letter, or a character as \uXXXX. Gives -1 for a character that is never looked up.
static int key_index(const char *key) {
    if (*key != '\\')
        return (int)(strchr(state_letters, *key) - state_letters);
    gunichar c = g_ascii_strtoull(key + 2, NULL, 16);
    return is_han(c) ? (int)(c - FIRST_HAN) : -1;
}

// Reads a Python literal: {'key': number, ...}, or one of those for each state.
static void read_table(TextSpan text, double *cells, size_t rows, size_t columns) {
    for (size_t i = 0; i < rows * columns; i++)
        cells[i] = NEVER;
    const char *stop = text.data + text.length;
    double *row = cells;
    for (const char *at = text.data; (at = memchr(at, '\'', stop - at));) {
        int index = key_index(++at);
        at = (const char *)memchr(at, ':', stop - at) + strlen(": ");
        if (*at == '{')
            row = cells + index * columns;
        else if (index >= 0)
            row[index] = g_ascii_strtod(at, NULL);
    }
}

Hmm *hmm_new(TextSpan starts, TextSpan transitions, TextSpan emissions) {
    Hmm *hmm = g_new(Hmm, 1);
    read_table(starts, hmm->starts, 1, STATES);
    read_table(transitions, (double *)hmm->transitions, STATES, STATES);
    read_table(emissions, (double *)hmm->emissions, STATES, HAN_COUNT);
    return hmm;
}

static double emission(const Hmm *hmm, State state, TextSpan run, size_t index) {
    return hmm->emissions[state][g_utf8_get_char(run.data + index * HAN_BYTES) - FIRST_HAN];
}

// Viterbi's algorithm. Notes the best predecessor of each state at each character, and gives the last state.
static State best_path(const Hmm *hmm, TextSpan run, uint8_t *came_from) {
    double scores[STATES], before[STATES];
    for (State state = 0; state < STATES; state++)
        scores[state] = hmm->starts[state] + emission(hmm, state, run, 0);
    for (size_t i = 1; i < run.length / HAN_BYTES; i++) {
        memcpy(before, scores, sizeof scores);
        for (State state = 0; state < STATES; state++) {
            const State *from = predecessors[state];
            double emitted = emission(hmm, state, run, i), by[2];
            for (int k = 0; k < 2; k++)
                by[k] = before[from[k]] + hmm->transitions[from[k]][state] + emitted;
            scores[state] = MAX(by[0], by[1]);
            came_from[i * STATES + state] = from[by[1] >= by[0]];
        }
    }
    return scores[SINGLE] >= scores[END] ? SINGLE : END;
}

void hmm_cut(const Hmm *hmm, TextSpan run, GArray *words) {
    size_t count = run.length / HAN_BYTES;
    g_autofree uint8_t *came_from = g_new0(uint8_t, count * STATES);
    g_autofree bool *ends_word = g_new(bool, count);
    State state = best_path(hmm, run, came_from);
    for (size_t i = count; i--; state = came_from[i * STATES + state])
        ends_word[i] = state == END || state == SINGLE;
    for (size_t start = 0, i = 0; i < count; i++) {
        if (ends_word[i]) {
            words_add(words, span_cut(run, start * HAN_BYTES, (i + 1) * HAN_BYTES));
            start = i + 1;
        }
    }
}
