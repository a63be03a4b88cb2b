// Keeps a large section's manifest in the user's cache, so that its prompts need not all be built again.
// Nothing here can fail a job: a file that is stale, damaged or unreadable counts as absent.
#pragma once

#include "coordinator/plan/manifest.h"

typedef struct {
    char *name; // of the file, which a later manifest of the same job, model, task and protocol replaces
    Digest key; // of all that decides the prompts
} ManifestCache;

// The name is NULL for a section that cannot be kept.
ManifestCache manifest_cache_find(const Section *section, const char *job_name);
void manifest_cache_clear(ManifestCache *cache);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ManifestCache, manifest_cache_clear)

// Does what section_survey does, or leaves the section as it was.
bool manifest_cache_load(const ManifestCache *cache, Section *section);

void manifest_cache_save(const ManifestCache *cache, const Section *section);
