// The emulated host's GPUs, which the environment describes. It is read afresh by every call.
//
//   LONGHAUL_EMULATOR_GPUS        how many the host has, up to 16 (2)
//   LONGHAUL_EMULATOR_MEMORY      the MiB that each has (4096)
//   LONGHAUL_EMULATOR_CAPABILITY  what they report, such as 70 or 89 (the module's target: 75, 80 or 90)
//   LONGHAUL_EMULATOR_DRIVER      works, missing, or broken: too old for the runtime (works)
//   LONGHAUL_EMULATOR_FAULTY_GPU  the host's number for a GPU whose products are 25% too large (none)
//   LONGHAUL_EMULATOR_FROZEN_GPU  the same for one whose process stops when it first replays a graph (none)
//   LONGHAUL_EMULATOR_SLOW_GPU    the same for one whose first stream takes 5 s to make (none)
//   LONGHAUL_EMULATOR_STALLED_GPU the same for one whose bulk copies never land, so waits time out (none)
//   LONGHAUL_EMULATOR_REGISTERS   the most that the compiler gave any kernel's threads (255)
//   LONGHAUL_EMULATOR_QUEUE       how much may wait on a stream before a launch blocks (1024)
//   LONGHAUL_EMULATOR_LOG         a file that gains a line "capture" or "replay" for each graph made or run
//   CUDA_VISIBLE_DEVICES          the host's numbers for the GPUs to use, up to the first that is not valid
#pragma once

#include "kernels/cuda/module.h"

enum { MOST_GPUS = 16 };

DriverState driver_state(void);
size_t gpu_memory_bytes(void);
int reported_capability(void);
int most_registers(void);
int most_waiting_launches(void);
bool gpu_is_faulty(int gpu);
bool gpu_is_frozen(int gpu);
bool gpu_is_slow(int gpu);
bool gpu_is_stalled(int gpu);
void log_event(const char *event);

// Gives the host's number for each ordinal, and returns how many there are.
int visible_gpus(int gpus[MOST_GPUS]);
