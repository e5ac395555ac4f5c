cmake_minimum_required(VERSION 3.22)
project(planish VERSION 0.1.0 LANGUAGES C)

option(PLANISH_PYTHON "Build the Python module" ${PROJECT_IS_TOP_LEVEL})
option(PLANISH_TESTS "Build the C tests" ${PROJECT_IS_TOP_LEVEL})
option(PLANISH_SANITIZE "Build with AddressSanitizer and UBSan" OFF)
option(PLANISH_WERROR "Treat warnings as errors" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_C_FLAGS_RELEASE "-O2")

add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Wno-missing-field-initializers -fno-math-errno -ffp-contract=off
                    $<$<BOOL:${PLANISH_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE)
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_compile_options(-fsigned-char) # as on x86, where the sanitizers and the linters see the code
endif()
if(PLANISH_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -g1)
  add_link_options(-fsanitize=address,undefined)
  add_compile_definitions(PLANISH_SANITIZE)
endif()

# For a library that the system lacks. Sets <name>_SOURCE_DIR, and adds its targets if it has a CMakeLists.txt.
macro(fetch_library name debian_package repository tag)
  message(NOTICE "${name} is not installed (on Debian, it is ${debian_package}), so git fetches it from ${repository}")
  include(FetchContent)
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW) # our variables set its options
  # Added by hand, since FetchContent would also install it.
  FetchContent_Declare(${name} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ON SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(${name})
  if(EXISTS ${${name}_SOURCE_DIR}/CMakeLists.txt)
    add_subdirectory(${${name}_SOURCE_DIR} ${${name}_BINARY_DIR} EXCLUDE_FROM_ALL)
  endif()
endmacro()

find_package(Threads REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h)
if(NOT XXHASH_INCLUDE_DIR)
  fetch_library(xxhash libxxhash-dev https://github.com/Cyan4973/xxHash.git v0.8.2)
  set(XXHASH_INCLUDE_DIR ${xxhash_SOURCE_DIR})
endif()

# json-c is linked statically, so that the command and each library are one file.
find_library(JSON_C_LIBRARY libjson-c.a)
find_path(JSON_C_INCLUDE_DIR json_object.h PATH_SUFFIXES json-c)
add_library(planish_json INTERFACE)
if(JSON_C_LIBRARY AND JSON_C_INCLUDE_DIR)
  target_include_directories(planish_json SYSTEM INTERFACE ${JSON_C_INCLUDE_DIR})
  target_link_libraries(planish_json INTERFACE ${JSON_C_LIBRARY})
else()
  set(BUILD_SHARED_LIBS OFF)
  set(BUILD_APPS OFF)
  set(BUILD_TESTING OFF)
  set(DISABLE_WERROR ON)
  set(DISABLE_EXTRA_LIBS ON)
  fetch_library(json-c libjson-c-dev https://github.com/json-c/json-c.git json-c-0.18-20240915)
  target_include_directories(planish_json SYSTEM INTERFACE ${json-c_SOURCE_DIR} ${json-c_BINARY_DIR})
  set(JSON_C_LIBRARY $<TARGET_FILE:json-c>)
  target_link_libraries(planish_json INTERFACE json-c)
endif()

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
list(FILTER core_sources EXCLUDE REGEX "/src/backend/(cpu/kernels|onednn/plugin)/")
# An object library, so that tests reach the internals that the real libraries hide.
add_library(planish_core OBJECT ${core_sources})
target_include_directories(planish_core PUBLIC src include PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(planish_core PUBLIC planish_json Threads::Threads m)
include(src/backend/cpu/tiers.cmake)
# Reference evaluations are plain loops, which the compiler turns into vector code. No result changes.
list(FILTER core_sources INCLUDE REGEX "/src/(ops/|ir/(numeric|walk)\\.c)")
set_source_files_properties(${core_sources} PROPERTIES COMPILE_OPTIONS "-ftree-vectorize;-fno-trapping-math")
set_source_files_properties(src/api/library.c PROPERTIES COMPILE_DEFINITIONS PLANISH_VERSION="${PROJECT_VERSION}")

# What every final link takes.
add_library(planish_objects INTERFACE)
target_sources(planish_objects INTERFACE $<TARGET_OBJECTS:planish_core> ${planish_tier_objects})
target_include_directories(planish_objects INTERFACE include)
target_link_libraries(planish_objects INTERFACE planish_json Threads::Threads m)

if(NOT SKBUILD)
  include(cmake/libraries.cmake)
endif()
add_subdirectory(cli)
if(PLANISH_PYTHON)
  add_subdirectory(python)
endif()
if(PLANISH_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
endif()
include(cmake/onednn.cmake)
