# The kernels are compiled once for each instruction set, and chosen at run time.
file(GLOB kernel_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/kernels/*.c)
set(planish_tier_objects "")

function(add_kernel_tier tier)
  add_library(planish_${tier} OBJECT ${kernel_sources})
  target_include_directories(planish_${tier} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(planish_${tier} PRIVATE ${ARGN})
  set(planish_tier_objects ${planish_tier_objects} $<TARGET_OBJECTS:planish_${tier}> PARENT_SCOPE)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  add_kernel_tier(neon -DPLANISH_TIER_NEON) # every such processor has it
else()
  add_kernel_tier(portable -DPLANISH_TIER_PORTABLE)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(avx2_options -DPLANISH_TIER_AVX2 -mavx2 -mfma -mf16c -mprfchw)
  add_kernel_tier(avx2 ${avx2_options})
  set(avx512_options -DPLANISH_TIER_AVX512 -mavx512f -mavx512bw -mavx512dq -mavx512vl -mfma -mprfchw)
  add_kernel_tier(avx512 ${avx512_options})
  # Only the integer kernels gain from VNNI.
  list(FILTER kernel_sources INCLUDE REGEX "/integer[^/]*$")
  add_kernel_tier(avx2vnni ${avx2_options} -DPLANISH_TIER_VNNI -mavxvnni)
  add_kernel_tier(avx512vnni ${avx512_options} -DPLANISH_TIER_VNNI -mavx512vnni)
endif()
