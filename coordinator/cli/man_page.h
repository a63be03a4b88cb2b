// `longhaul --man`: the tables of usage.h as the page longhaul(1).
#pragma once

#include "common/work.h"

bool man_page_print(const PolicyInfo *const *policies, GError **error);
