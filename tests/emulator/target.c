#include "tests/emulator/target.h"

const char TARGET_NAME[] = "Emulated " NAME;
const int TARGET_CAPABILITY = CAPABILITY;
