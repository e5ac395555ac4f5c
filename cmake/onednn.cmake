# The plug-in for the back end "onednn". Nothing else links oneDNN.
find_package(dnnl 3.11 CONFIG QUIET)
if(NOT dnnl_FOUND)
  message(STATUS "Building without the back end onednn: set dnnl_ROOT to the folder that holds oneDNN 3.11 or later")
  return()
endif()
get_target_property(dnnl_library DNNL::dnnl LOCATION)
file(STRINGS ${dnnl_library} dnnl_libstdcxx REGEX "^libstdc\\+\\+\\.so" LIMIT_COUNT 1)
if(NOT DNNL_CPU_RUNTIME STREQUAL THREADPOOL OR NOT dnnl_libstdcxx)
  message(WARNING "Building without the back end onednn: it needs a shared oneDNN with the threadpool runtime, on "
                  "libstdc++, which ${dnnl_library} is not. docs/backends.md says where to get one.")
  unset(dnnl_DIR CACHE)
  return()
endif()

file(GLOB onednn_sources CONFIGURE_DEPENDS src/backend/onednn/plugin/*.c)
add_library(planish_onednn MODULE ${onednn_sources})
target_include_directories(planish_onednn PRIVATE src)
target_link_libraries(planish_onednn PRIVATE DNNL::dnnl)
# oneDNN brings its own libstdc++, which the linker need not find.
target_link_options(planish_onednn PRIVATE LINKER:--allow-shlib-undefined)
set_target_properties(planish_onednn PROPERTIES OUTPUT_NAME planish-onednn LIBRARY_OUTPUT_DIRECTORY plugins
                                                INSTALL_RPATH_USE_LINK_PATH ON)

# dlopen searches the run path of the file that calls it.
function(let_find_plugin target installed_path)
  if(TARGET ${target})
    set_property(TARGET ${target} APPEND PROPERTY BUILD_RPATH ${PROJECT_BINARY_DIR}/plugins)
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH $ORIGIN/${installed_path})
    add_dependencies(${target} planish_onednn)
  endif()
endfunction()

if(SKBUILD)
  # A copy each for the module and the command, since only pip knows the way from one to the other.
  install(TARGETS planish_onednn DESTINATION planish)
  install(TARGETS planish_onednn DESTINATION ${SKBUILD_DATA_DIR}/lib/planish)
  let_find_plugin(planish_cli ../lib/planish)
else()
  install(TARGETS planish_onednn DESTINATION ${CMAKE_INSTALL_LIBDIR}/planish)
  file(RELATIVE_PATH from_command ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/planish)
  let_find_plugin(planish_cli ${from_command})
endif()
let_find_plugin(planish_shared planish)
let_find_plugin(planish_python .)

if(PLANISH_TESTS)
  add_executable(test_onednn tests/onednn/test_onednn.c)
  target_link_libraries(test_onednn PRIVATE test_support)
  # For `ctest --build-config onednn`. oneDNN uses no instructions beyond the set that is named.
  function(add_onednn_test program isa)
    add_test(NAME onednn_${program}_${isa} COMMAND ${program} CONFIGURATIONS onednn)
    set_property(TEST onednn_${program}_${isa} PROPERTY ENVIRONMENT PLANISH_TEST_ONEDNN=1 ONEDNN_MAX_CPU_ISA=${isa}
                                                        LD_LIBRARY_PATH=${PROJECT_BINARY_DIR}/plugins)
  endfunction()
  foreach(program IN ITEMS test_onednn test_kernels_integers test_kernels_passes test_kernels_products)
    add_onednn_test(${program} DEFAULT)
  endforeach()
  add_onednn_test(test_onednn AVX2)
  add_onednn_test(test_kernels_integers AVX2)
  add_onednn_test(test_kernels_integers AVX512_CORE)
endif()
