# CPack runs this on the staged files, to bring them in line with Debian's policy and to find what they depend on.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()
set(prefix "${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}")
set(documents "${prefix}/share/doc/longhaul")

file(RENAME "${prefix}/share/zsh/site-functions" "${prefix}/share/zsh/vendor-completions")
file(RENAME "${documents}/CHANGELOG.md" "${documents}/changelog")
execute_process(COMMAND gzip -9n "${documents}/changelog" "${prefix}/share/man/man1/longhaul.1"
  COMMAND_ERROR_IS_FATAL ANY)

# The loader finds every library that comes from a package. The module keeps its path to the toolkit.
file(RPATH_REMOVE FILE "${prefix}/bin/longhaul")

# CPack's own search would make NVIDIA's libraries a requirement, though only a host with a GPU needs them.
set(scratch "${CPACK_TOPLEVEL_DIRECTORY}/dependencies")
file(WRITE "${scratch}/debian/control" "")
file(GLOB module "${prefix}/lib/longhaul/*.so")
function(find_dependencies result)
  execute_process(COMMAND dpkg-shlibdeps -O --warnings=0 ${ARGN} WORKING_DIRECTORY "${scratch}"
    OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX REPLACE "^shlibs:Depends=" "" found "${found}")
  string(REPLACE ", " ";" found "${found}")
  set(${result} "${found}" PARENT_SCOPE)
endfunction()

# Only the module may use a library that no package holds.
find_dependencies(needed "${prefix}/bin/longhaul")
if(module)
  find_dependencies(needed --ignore-missing-info "${prefix}/bin/longhaul" "${module}")
  set(for_gpus ${needed} libnccl2)
  list(FILTER for_gpus INCLUDE REGEX "cublas|cuda|nccl|nvidia")
  list(REMOVE_ITEM needed ${for_gpus})
  string(JOIN ", " CPACK_DEBIAN_PACKAGE_SUGGESTS "${CPACK_DEBIAN_PACKAGE_SUGGESTS}" ${for_gpus})
endif()
string(JOIN ", " CPACK_DEBIAN_PACKAGE_DEPENDS "${CPACK_DEBIAN_PACKAGE_DEPENDS}" ${needed})
