add_subdirectory(link)
add_subdirectory(parallel)

file(GLOB policies CONFIGURE_DEPENDS cache/policies/*.c)
add_library(longhaul_worker STATIC
  device.c doctor.c facts.c free_memory.c seat.c worker.c
  bench/attention.c bench/attention_inputs.c bench/bench.c bench/ceilings.c bench/collective.c bench/generation.c
  bench/monitor.c bench/timing.c bench/attention_kernel.c bench/backward_inputs.c bench/draws.c
  cache/attend.c cache/kv_cache.c cache/observation.c cache/pages.c cache/policy.c cache/store.c cache/trace.c
  cache/window.c ${policies}
  engine/admission.c engine/engine.c engine/lane.c engine/memory.c engine/scorer.c engine/sequence.c
  gpu/claims.c gpu/hardware.c gpu/loader.c gpu/survey.c
  model/checkpoint.c model/choose.c model/forward.c model/logits.c model/matrices.c model/model.c model/rope.c
  model/safetensors.c model/score.c model/stored_codes.c model/weights.c)
target_link_libraries(longhaul_worker PUBLIC longhaul_common longhaul_kernels longhaul_link longhaul_parallel longhaul_wire
  PRIVATE ${CMAKE_DL_LIBS})
