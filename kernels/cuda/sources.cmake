# The CUDA back end's sources, which the module and the tests' emulator both build.
set(cuda_kernel_sources backward.cu ceilings.cu codes.cu decode.cu eager.cu logits.cu policies.cu prefill.cu rows.cu
  totals.cu)
set(cuda_hopper_sources hopper_prefill.cu hopper_restage.cu hopper_totals.cu)
set(cuda_host_sources device.c launch_attention.c launch_backward.c launch_codes.c launch_hopper.c launch_policies.c
  launch_rows.c meters.c module.c products.c queue.c tensor_maps.c)
foreach(sources cuda_kernel_sources cuda_hopper_sources cuda_host_sources)
  list(TRANSFORM ${sources} PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
endforeach()
