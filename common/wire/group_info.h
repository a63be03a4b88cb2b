// What a group tells the coordinator about itself.
#pragma once

#include <glib.h>

enum { BUILD_TEXT_SIZE = 33, FORCED_CPU_SIZE = 16 };

typedef struct {
    char *hosts;  // each host's name once, separated by commas
    char *device; // the leader's, as results record it
    int ranks;
    int threads;    // of all its ranks together
    char *cards;    // its GPUs in the same way, each as HOST/BUS_ID; NULL on a CPU
    int capability; // of its oldest GPU; 0 on a CPU
    // The rest is for a service.
    char program[BUILD_TEXT_SIZE],
        build[BUILD_TEXT_SIZE];       // digests: of the program, and with its kernels' module
    char forced_cpu[FORCED_CPU_SIZE]; // its LONGHAUL_CPU; empty on a GPU
    int idle_seconds;                 // it wants to be sent away after so long without work; 0 for never
} GroupInfo;

GroupInfo group_info_copy(const GroupInfo *info);
void group_info_clear(GroupInfo *info);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GroupInfo, group_info_clear)
