file(GLOB cli_sources CONFIGURE_DEPENDS *.c)

# Each file of page/ becomes a string: report.js is page_report_js.
file(GLOB page_files CONFIGURE_DEPENDS page/*)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page_files})
set(page_strings "")
foreach(path ${page_files})
  cmake_path(GET path FILENAME name)
  string(MAKE_C_IDENTIFIER page_${name} name)
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(APPEND page_strings "const char ${name}[] = \"${bytes}\";\n")
endforeach()
file(GENERATE OUTPUT page_strings.c CONTENT "${page_strings}")

add_executable(planish_cli ${cli_sources} ${CMAKE_CURRENT_BINARY_DIR}/page_strings.c)
target_link_libraries(planish_cli PRIVATE planish_objects planish_json)
set_target_properties(planish_cli PROPERTIES OUTPUT_NAME planish RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

if(SKBUILD)
  install(TARGETS planish_cli DESTINATION ${SKBUILD_SCRIPTS_DIR})
else()
  install(TARGETS planish_cli)
endif()
