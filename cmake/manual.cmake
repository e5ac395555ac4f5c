# The man page is the command's own help, so it takes a command that can run here.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  return()
endif()

set(command ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:planish_cli>)
add_custom_command(OUTPUT planish.1
                   COMMAND ${CMAKE_COMMAND} "-DPLANISH=${command}" -DVERSION=${PROJECT_VERSION}
                           -DDESCRIPTION=${PROJECT_DESCRIPTION} -P ${CMAKE_CURRENT_LIST_DIR}/help_to_roff.cmake
                   DEPENDS planish_cli ${CMAKE_CURRENT_LIST_DIR}/help_to_roff.cmake
                   VERBATIM)
add_custom_target(planish_manual ALL DEPENDS planish.1)

if(SKBUILD)
  install(FILES ${PROJECT_BINARY_DIR}/planish.1 DESTINATION ${SKBUILD_DATA_DIR}/share/man/man1)
else()
  install(FILES ${PROJECT_BINARY_DIR}/planish.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
endif()
