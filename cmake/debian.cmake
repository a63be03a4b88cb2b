# CPack runs this on the staged files, to bring them in line with Debian's policy and to find what they depend on.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()
find_program(shlibdeps dpkg-shlibdeps)
if(NOT shlibdeps)
  message(FATAL_ERROR "Making the package needs dpkg-shlibdeps: install dpkg-dev")
endif()
set(prefix "${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}")
set(documents "${prefix}/share/doc/longhaul")

file(RENAME "${prefix}/share/zsh/site-functions" "${prefix}/share/zsh/vendor-completions")

# Debian's format of changelog needs the brackets of an address, even where there is none.
string(REGEX REPLACE "^[^<]+$" "\\0 <>" maintainer "${CPACK_PACKAGE_CONTACT}")
string(TIMESTAMP now "%a, %d %b %Y %H:%M:%S +0000" UTC)
file(WRITE "${documents}/changelog" "longhaul (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium\n\n"
  "  * CHANGELOG.md lists the changes.\n\n -- ${maintainer}  ${now}\n")
execute_process(COMMAND gzip -9n "${documents}/changelog" "${prefix}/share/man/man1/longhaul.1"
  COMMAND_ERROR_IS_FATAL ANY)

# The loader finds every library that comes from a package.
file(RPATH_REMOVE FILE "${prefix}/bin/longhaul")

# CPack's own search would make NVIDIA's libraries a requirement, though only a host with a GPU needs them.
set(scratch "${CPACK_TOPLEVEL_DIRECTORY}/dependencies")
file(WRITE "${scratch}/debian/control" "")
file(MAKE_DIRECTORY "${CPACK_TEMPORARY_DIRECTORY}/DEBIAN") # by which dpkg-shlibdeps knows a package's root
file(GLOB module "${prefix}/lib/longhaul/*.so")
function(find_dependencies result)
  execute_process(COMMAND ${shlibdeps} -O --warnings=0 ${ARGN} WORKING_DIRECTORY "${scratch}"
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
file(REMOVE_RECURSE "${CPACK_TEMPORARY_DIRECTORY}/DEBIAN")
string(JOIN ", " CPACK_DEBIAN_PACKAGE_DEPENDS "${CPACK_DEBIAN_PACKAGE_DEPENDS}" ${needed})
