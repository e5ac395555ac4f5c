add_library(ledger OBJECT ledger.c)
set(allocators malloc calloc realloc strdup posix_memalign free mmap munmap)
list(TRANSFORM allocators PREPEND LINKER:--wrap=)
target_link_options(ledger INTERFACE ${allocators})

add_executable(flat_memory flat_memory.c)
target_link_libraries(flat_memory PRIVATE ledger test_support)
target_link_options(flat_memory PRIVATE LINKER:--wrap=arena_data)
add_test(NAME flat_memory COMMAND flat_memory)

# A program that brings its own copy of one of the library's files.
function(add_program_replacing name replaced)
  add_executable(${name} ${name}.c ${ARGN}
                 "$<FILTER:$<TARGET_PROPERTY:planish_objects,INTERFACE_SOURCES>,EXCLUDE,/${replaced}>")
  target_include_directories(${name} PRIVATE $<TARGET_PROPERTY:test_support,INCLUDE_DIRECTORIES>)
  target_link_libraries(${name} PRIVATE $<TARGET_PROPERTY:planish_objects,INTERFACE_LINK_LIBRARIES>)
endfunction()

# As under a sanitizer, each allocation of an arena is then one of the system's.
add_program_replacing(starve base/arena.c ${PROJECT_SOURCE_DIR}/src/base/arena.c)
target_compile_definitions(starve PRIVATE PLANISH_SANITIZE)
target_link_libraries(starve PRIVATE ledger)

add_program_replacing(interrupted_write onnx/write.c)
target_link_libraries(interrupted_write PRIVATE $<TARGET_FILE:test_support> ${CMOCKA_LIBRARIES})
add_dependencies(interrupted_write test_support)
target_link_options(interrupted_write PRIVATE LINKER:--wrap=write,--wrap=rename)
add_test(NAME interrupted_write COMMAND interrupted_write)
