find_package(cmocka QUIET)
if(NOT cmocka_FOUND)
  set(WITH_EXAMPLES OFF)
  fetch_library(cmocka libcmocka-dev https://gitlab.com/cmocka/cmocka.git cmocka-1.1.7)
  set(CMOCKA_LIBRARIES cmocka)
endif()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_include_directories(test_support PUBLIC . ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include ${CMOCKA_INCLUDE_DIR})
target_compile_definitions(test_support PUBLIC PLANISH_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC ${CMOCKA_LIBRARIES} INTERFACE planish_objects)

file(GLOB test_sources CONFIGURE_DEPENDS test_*.c)
foreach(source IN LISTS test_sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# The example, against each library.
foreach(library IN ITEMS planish_static planish_shared)
  add_executable(example_${library} ${PROJECT_SOURCE_DIR}/examples/run.c)
  target_link_libraries(example_${library} PRIVATE ${library})
  add_test(NAME example_${library} COMMAND example_${library} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(example_${library} PROPERTIES PASS_REGULAR_EXPRESSION "^1 with probability (0\\.9|1\\.0)[0-9]\n$")
endforeach()

# For tools/operators.py and the Python tests.
foreach(name IN ITEMS print_operators print_reach)
  add_executable(${name} ${name}.c)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PRIVATE planish_objects)
endforeach()

# These plant wrong rules in the place of the one rule that the driver never applies.
get_target_property(cli_sources planish_cli SOURCES)
add_executable(planish_planted planted/wrong_rule.c ${cli_sources})
target_include_directories(planish_planted PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(planish_planted PRIVATE planish_objects planish_json)
target_link_options(planish_planted PRIVATE LINKER:--wrap=rule_freeze_weights)
target_link_options(test_verification PRIVATE LINKER:--wrap=rule_freeze_weights)

add_subdirectory(faults)
if(PLANISH_FUZZ)
  add_subdirectory(../fuzz fuzz)
endif()
