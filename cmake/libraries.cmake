# libplanish.so and libplanish.a, which both offer the planish_ symbols and no others.

add_library(planish_shared SHARED)
target_link_libraries(planish_shared PRIVATE planish_objects)
target_link_options(planish_shared PRIVATE LINKER:--exclude-libs,ALL)
target_include_directories(planish_shared INTERFACE include)
set_target_properties(planish_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})

# An archive ignores visibility, so the objects are joined into one, whose other symbols then become local.
set(objects $<TARGET_OBJECTS:planish_core> ${planish_tier_objects})
add_custom_command(OUTPUT planish.o
                   COMMAND ${CMAKE_LINKER} -r -o planish.o ${objects} ${JSON_C_LIBRARY}
                   COMMAND ${CMAKE_OBJCOPY} --localize-hidden --wildcard --keep-global-symbol=planish_* planish.o
                   DEPENDS planish_core ${objects} ${JSON_C_LIBRARY}
                   COMMAND_EXPAND_LISTS VERBATIM)
add_library(planish_static STATIC planish.o)
target_link_libraries(planish_static INTERFACE Threads::Threads m)
target_include_directories(planish_static INTERFACE include)

set_target_properties(planish_static planish_shared PROPERTIES OUTPUT_NAME planish LINKER_LANGUAGE C)
install(TARGETS planish_static planish_shared)
install(FILES include/planish.h TYPE INCLUDE)
