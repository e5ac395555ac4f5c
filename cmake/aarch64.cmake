# A toolchain for Debian's cross compiler. CMAKE_FIND_ROOT_PATH names a folder with the libraries for Arm.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
# A processor with nothing beyond ARMv8.0, and the largest pages that Linux uses there.
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -cpu cortex-a53 -p 65536 -L /usr/aarch64-linux-gnu)
