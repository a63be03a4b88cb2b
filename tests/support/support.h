// Helpers that every suite shares.
#pragma once

#include "common/json.h"
#include "tests/support/cmocka.h"

// A path in a folder that is made on first use and removed when the test program ends.
char *scratch_path(const char *name);

// Writes text to scratch_path(name), making parent folders, and returns the path.
char *scratch_file(const char *name, const char *text);

// A path under LONGHAUL_TEST_DATA. Skips the running test, and says so, when that is unset.
char *test_data_path(const char *name);

void assert_no_error(const GError *error);
void assert_json(const Json *value, const char *expected); // as json_format writes it
void assert_contains(const char *text, const char *part);

// Asserts that an error is set and that its message contains the text, then clears it.
void assert_error_contains(GError **error, const char *part);

double random_normal(GRand *random); // a standard normal draw
