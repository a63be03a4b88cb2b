#include "jobs/text/newlines.h"

void unify_newlines(GString *text) {
    size_t kept = 0;
    for (const char *c = text->str; c < text->str + text->len; c++)
        if (*c != '\r' || c[1] != '\n')
            text->str[kept++] = (char)(*c == '\r' ? '\n' : *c);
    g_string_truncate(text, kept);
}
