# What `cmake --install` copies, and the two Debian packages that CPack makes of it.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

if(TPUSIM_PROGRAM)
  install(TARGETS tpusim COMPONENT program)
  install(FILES ${PROJECT_BINARY_DIR}/tpusim.bash RENAME tpusim COMPONENT program
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  # The program has these built in. The files are for users to copy.
  install(DIRECTORY configs traces DESTINATION ${CMAKE_INSTALL_DATADIR}/tpusim COMPONENT program)
  install(FILES README.md TYPE DOC COMPONENT program)
  install(DIRECTORY docs TYPE DOC COMPONENT program)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tpusim)
install(TARGETS tpusim_library tpusim_systemc tpusim_sim tpusim_models onnx_schema EXPORT tpusim
        ARCHIVE DESTINATION ${CMAKE_INSTALL_LIBDIR}/tpusim COMPONENT library
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY sim/api/include/ TYPE INCLUDE COMPONENT library)
install(EXPORT tpusim NAMESPACE tpusim:: FILE tpusim-targets.cmake DESTINATION ${package_folder}
        COMPONENT library)
write_basic_package_version_file(tpusim-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES tools/cmake/tpusim-config.cmake ${PROJECT_BINARY_DIR}/tpusim-config-version.cmake
        DESTINATION ${package_folder} COMPONENT library)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The tpusim maintainers" CACHE STRING "Maintainer of the packages")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_NAME tpusim)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PROGRAM_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PROGRAM_DESCRIPTION "The program, with its presets, traces and manual.")
set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME libtpusim-dev)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_LIBRARY_PACKAGE_DEPENDS
    "libfmt-dev, libprotobuf-dev, libsystemc-dev, libyaml-cpp-dev, pkgconf")
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION "The static library, its headers and its CMake package.")
include(CPack)
