# The CUDA back end's sources, which the module and the tests' emulator both build.
set(cuda_kernel_sources ceilings.cu codes.cu decode.cu eager.cu logits.cu policies.cu prefill.cu rows.cu totals.cu)
set(cuda_host_sources device.c launch_attention.c launch_codes.c launch_policies.c launch_rows.c meters.c module.c
  products.c queue.c)
list(APPEND cuda_kernel_sources backward.cu)
list(APPEND cuda_host_sources launch_backward.c)
list(TRANSFORM cuda_kernel_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
list(TRANSFORM cuda_host_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
