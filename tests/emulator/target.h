// The GPU that a module emulates. Only target.c is compiled for each.
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

extern const char TARGET_NAME[];
extern const int TARGET_CAPABILITY;

#ifdef __cplusplus
}
#endif
