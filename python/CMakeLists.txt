find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)

add_library(planish_python MODULE arrays.c gil.c jobs.c native.c)
target_compile_definitions(planish_python PRIVATE Py_LIMITED_API=0x030b0000)
target_link_libraries(planish_python PRIVATE planish_objects Python::Module Python::NumPy)
target_link_options(planish_python PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(planish_python PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so
                                                LIBRARY_OUTPUT_DIRECTORY planish)

# With the sources linked beside the extension, PYTHONPATH=<build>/python gives the package without installing it.
file(GLOB_RECURSE package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.py *.pyi py.typed)
foreach(file IN LISTS package_files)
  cmake_path(GET file PARENT_PATH folder)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${file} ${CMAKE_CURRENT_BINARY_DIR}/${file} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS planish_python DESTINATION planish)
endif()
