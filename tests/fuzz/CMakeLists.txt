# Needs clang and PLANISH_SANITIZE. Tracing comparisons would slow the reference loops manyfold, and the mutators know
# the formats anyway.
target_compile_options(planish_core PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table)
target_compile_definitions(planish_core PRIVATE FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)

# That check objects to adding 0 to NULL, as every empty list does.
add_compile_options(-fno-sanitize=pointer-overflow)
get_property(targets DIRECTORY ${PROJECT_SOURCE_DIR} PROPERTY BUILDSYSTEM_TARGETS)
foreach(target IN LISTS targets)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL OBJECT_LIBRARY)
    target_compile_options(${target} PRIVATE -fno-sanitize=pointer-overflow)
  endif()
endforeach()

function(add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 fuzzer "" "" "SOURCES;WRAPS")
  add_executable(${name} ${name}.c harness.c ${fuzzer_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PRIVATE planish_objects planish_json)
  list(APPEND fuzzer_WRAPS file_map memory_allocate memory_limit)
  list(TRANSFORM fuzzer_WRAPS PREPEND LINKER:--wrap=)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer ${fuzzer_WRAPS})
endfunction()

add_fuzzer(fuzz_model SOURCES mutate.c)
list(FILTER cli_sources INCLUDE REGEX "/(npy|files|progress|terminal)\\.c$")
add_fuzzer(fuzz_tensor SOURCES ${cli_sources} WRAPS allocate die fopen fclose)
target_compile_options(fuzz_tensor PRIVATE -fsanitize=fuzzer-no-link)
target_link_libraries(fuzz_tensor PRIVATE planish_json)
