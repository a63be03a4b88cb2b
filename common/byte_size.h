// Sizes as every message and table shows them.
#pragma once

char *format_bytes(double bytes); // "1.5 GiB"
