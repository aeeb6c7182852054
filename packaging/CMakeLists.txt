# What is installed, and the packages. The .deb leaves out the component `libraries`.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Unlike a RUNPATH, an RPATH also serves the libraries' own libraries.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(weir PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib}/weir)
set_target_properties(weir_api PROPERTIES INSTALL_RPATH $ORIGIN/weir)
set_property(TARGET weir weir_api APPEND PROPERTY LINK_OPTIONS LINKER:--disable-new-dtags)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME weir)
install(TARGETS weir)
install(TARGETS weir_api EXPORT weir INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/weir TYPE INCLUDE)

install(EXPORT weir NAMESPACE weir:: FILE weirConfig.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/weir)
write_basic_package_version_file(weirConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/weirConfigVersion.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/weir)
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(weir.pc.in weir.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/weir.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

add_custom_command(OUTPUT weir.1 weir.bash DEPENDS weir
  COMMAND weir manual > weir.1
  COMMAND weir completion > weir.bash)
add_custom_target(manual ALL DEPENDS weir.1 weir.bash)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/weir.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/weir.bash RENAME weir
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES weir.service DESTINATION lib/systemd/system)

install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/examples TYPE DOC PATTERN __pycache__ EXCLUDE)

# The licences of what is compiled in.
set(licences ${CMAKE_INSTALL_DOCDIR}/licences)
get_directory_property(xgrammar_source DIRECTORY ${PROJECT_SOURCE_DIR}/cmake/xgrammar DEFINITION source)
install(FILES ${xgrammar_source}/LICENSE ${xgrammar_source}/NOTICE DESTINATION ${licences}/xgrammar OPTIONAL)
install(FILES ${xgrammar_source}/3rdparty/picojson/picojson.h DESTINATION ${licences}/xgrammar)
foreach(package fonts-katex libcli11-dev libjs-highlight.js libjs-katex libjs-marked libjs-pdf libkissfft-dev
                libvulkan-volk-dev nlohmann-json3-dev node-dompurify)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION ${licences}/${package} OPTIONAL)
endforeach()

install(CODE "set(program \"$<TARGET_FILE:weir>\")
              set(library_folder ${CMAKE_INSTALL_LIBDIR}/weir)
              set(licences ${licences})
              include(\"${CMAKE_CURRENT_SOURCE_DIR}/bundle_libraries.cmake\")"
  COMPONENT libraries EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_SOURCE_DIR}/choose_components.cmake)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME weir-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The weir maintainers")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Inference engine and server for Gemma 4 and Qwen3.5 to Qwen4")
set(CPACK_PACKAGE_DESCRIPTION "Runs these models on a CPU or a GPU: in the terminal, behind HTTP APIs, or as a library.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, libvulkan1")
include(CPack)
