// The commands and flags, as tables that the parser, the help, the man page and completion read.
#pragma once

#include "coordinator/cli/cli.h"

#define PROGRAM_SUMMARY "evaluates language models on long contexts, under KV-cache policies"
#define JOB_SUMMARY "JOB is a YAML or JSON file; flags replace what it says."
#define STATUS_SUMMARY "0 done; 1 incomplete, or samples failed; 2 bad input; 3 a regression."

typedef struct {
    const char *name; // NULL ends the table
    Command command;
    const char *operand; // as the help shows it, in brackets when it is optional; NULL for none
    const char *summary;
    const char *example;
} CommandUsage;

typedef enum { FLAG_SWITCH, FLAG_TEXT, FLAG_LIST, FLAG_COUNT, FLAG_SIZE } FlagType;

typedef struct {
    const char *name; // NULL ends the table
    size_t offset;    // of its field in Cli
    FlagType type;
    unsigned commands; // a bit for each Command that takes it
    const char *value; // as the help shows it
    const char *summary;
} FlagUsage;

extern const CommandUsage COMMAND_USAGE[];
extern const FlagUsage FLAG_USAGE[];

const CommandUsage *usage_of_command(const char *name);            // NULL when there is none
const FlagUsage *usage_of_flag(Command command, const char *name); // likewise
bool command_takes(Command command, const FlagUsage *flag);

// The help on one command, or on the program when `command` is NULL.
char *usage_help(const CommandUsage *command, const PolicyInfo *const *policies);
