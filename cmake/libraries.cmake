# libplanish.so and libplanish.a, which both offer the planish_ symbols and no others.
include(CMakePackageConfigHelpers)

add_library(planish_shared SHARED)
target_link_libraries(planish_shared PRIVATE planish_objects)
target_link_options(planish_shared PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(planish_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

# An archive ignores visibility, so the objects are joined into one, whose other symbols then become local.
set(objects $<TARGET_OBJECTS:planish_core> ${planish_tier_objects})
add_custom_command(OUTPUT planish.o
                   COMMAND ${CMAKE_LINKER} -r -o planish.o ${objects}
                   COMMAND ${CMAKE_OBJCOPY} --localize-hidden --wildcard --keep-global-symbol=planish_* planish.o
                   DEPENDS planish_core ${objects}
                   COMMAND_EXPAND_LISTS VERBATIM)
add_library(planish_static STATIC planish.o)
target_link_libraries(planish_static INTERFACE pthread m ${CMAKE_DL_LIBS})

foreach(kind IN ITEMS static shared)
  add_library(planish::${kind} ALIAS planish_${kind})
  target_include_directories(planish_${kind} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  set_target_properties(planish_${kind} PROPERTIES OUTPUT_NAME planish EXPORT_NAME ${kind} LINKER_LANGUAGE C)
endforeach()
install(TARGETS planish_static planish_shared EXPORT planish INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES include/planish.h TYPE INCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/planish)
install(EXPORT planish NAMESPACE planish:: FILE planish-config.cmake DESTINATION ${package_folder})
write_basic_package_version_file(planish-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/planish-config-version.cmake DESTINATION ${package_folder})

# Its paths are relative to itself, so `cmake --install --prefix` and moving the folder both keep them right.
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/planish.pc.in planish.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/planish.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
