# Installs the shared libraries that `program` needs, with their licences. The C and C++ runtimes stay the host's, since
# its GPU driver may need newer ones.
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${program} RESOLVED_DEPENDENCIES_VAR libraries
  PRE_EXCLUDE_REGEXES "^(ld-linux.*|lib(c|dl|gcc_s|m|pthread|resolv|rt|stdc\\+\\+))\\.so")
foreach(library IN LISTS libraries)
  file(INSTALL ${library} DESTINATION ${CMAKE_INSTALL_PREFIX}/${library_folder} FOLLOW_SYMLINK_CHAIN)
  cmake_path(GET library FILENAME name)
  execute_process(COMMAND dpkg-query --search */${name} OUTPUT_VARIABLE owner COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "^[^:]+" package "${owner}")
  file(REAL_PATH /usr/share/doc/${package}/copyright copyright)
  file(INSTALL ${copyright} DESTINATION ${CMAKE_INSTALL_PREFIX}/${licences}/${package})
endforeach()
