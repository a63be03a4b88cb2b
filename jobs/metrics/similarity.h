// How alike two strings are: fuzzywuzzy's ratio, on Python's difflib.
#pragma once

#include "jobs/text/span.h"

// From 0 to 100. It is not symmetric.
int similarity_percent(TextSpan output, TextSpan reference);
