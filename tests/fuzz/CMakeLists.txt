# Needs clang and PLANISH_SANITIZE. Tracing comparisons would slow the reference loops manyfold, and the mutators know
# the formats anyway.
target_compile_options(planish_core PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table)
target_compile_definitions(planish_core PRIVATE FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION)

function(add_fuzzer name)
  cmake_parse_arguments(PARSE_ARGV 1 fuzzer "" "" "SOURCES;WRAPS")
  add_executable(${name} ${name}.c harness.c ${fuzzer_SOURCES})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/cli)
  target_link_libraries(${name} PRIVATE planish_objects)
  list(APPEND fuzzer_WRAPS file_map memory_allocate memory_limit)
  list(TRANSFORM fuzzer_WRAPS PREPEND LINKER:--wrap=)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer ${fuzzer_WRAPS})
endfunction()

add_fuzzer(fuzz_model SOURCES mutate.c)
add_fuzzer(fuzz_tensor SOURCES ../../cli/npy.c ../../cli/terminal.c WRAPS allocate die fopen fclose)
target_compile_options(fuzz_tensor PRIVATE -fsanitize=fuzzer-no-link)
target_link_libraries(fuzz_tensor PRIVATE planish_json)
