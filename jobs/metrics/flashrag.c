#include "jobs/metrics/flashrag.h"

#include "jobs/metrics/answer.h"

const char *const flashrag_metric_names[] = {"exact_match", "f1", "accuracy", "retrieval_recall"};

bool flashrag_holds_answer(TextSpan text, char *const *answers) {
    g_autoptr(GString) normal = answer_normalize_span(text);
    for (; *answers; answers++) {
        g_autofree char *wanted = answer_normalize(*answers);
        if (memmem(normal->str, normal->len, wanted, strlen(wanted)))
            return true;
    }
    return false;
}

// Shared words earn nothing when either side is a verdict, or is empty.
static bool earns_f1(const char *said, const char *wanted) {
    static const char *const verdicts[] = {"yes", "no", "noanswer", NULL};
    if (strcmp(said, wanted) == 0)
        return *said;
    return !g_strv_contains(verdicts, said) && !g_strv_contains(verdicts, wanted);
}

void flashrag_scores(const char *output, char *const *answers, double *scores) {
    g_autofree char *said = answer_normalize(output);
    scores[FLASHRAG_EXACT_MATCH] = scores[FLASHRAG_F1] = 0;
    scores[FLASHRAG_ACCURACY] = 100 * flashrag_holds_answer(span_of(output), answers);
    for (; *answers; answers++) {
        g_autofree char *wanted = answer_normalize(*answers);
        double plain[ANSWER_METRIC_COUNT];
        answer_scores(output, (char *[]){*answers, NULL}, plain);
        scores[FLASHRAG_EXACT_MATCH] = MAX(scores[FLASHRAG_EXACT_MATCH], plain[METRIC_EXACT_MATCH]);
        if (earns_f1(said, wanted))
            scores[FLASHRAG_F1] = MAX(scores[FLASHRAG_F1], plain[METRIC_F1]);
    }
}
