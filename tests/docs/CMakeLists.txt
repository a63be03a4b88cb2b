longhaul_test(docs e2e_support longhaul_coordinator longhaul_worker longhaul_link longhaul_parallel)
target_sources(test_docs PRIVATE commands.c links.c names.c page.c stand_ins.c)
add_dependencies(test_docs longhaul)
