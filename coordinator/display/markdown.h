// Text that GitHub's Markdown shows as it is: no markup, link, image, mention or reference comes of it.
#pragma once

#include <glib.h>
#include <stdbool.h>

// `text` is one printable line. The spaces around it are dropped.
void markdown_append(GString *markdown, const char *text, bool in_table);
