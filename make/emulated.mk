# Other processors under qemu-user, from an x86-64 Debian machine.
ARM_LIBRARIES = $(PLANISH_CACHE)/arm64
ARM_OPTIONS = --toolchain cmake/aarch64.cmake -DCMAKE_FIND_ROOT_PATH=$(ARM_LIBRARIES) -DPLANISH_PYTHON=OFF
# Lists of its own keep Arm's packages out of the system's.
ARM_APT = apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State::Status=/dev/null \
    -o Dir::State::Lists=$(ARM_LIBRARIES)/lists -o Dir::Cache=$(ARM_LIBRARIES)/cache
test_emulated = PLANISH_ARM_BUILD=$(CURDIR)/build/$(1) $(call using,release) $(PYTHON) -m pytest -q tests/emulated

.PHONY: test-emulated test-emulated-fully cross-compiler

# Barely optimised, since compiling takes longer than these tests.
test-emulated: build cross-compiler
	$(call build,arm-quick,$(ARM_OPTIONS) -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS=-Og)
	PLANISH_TEST_FACTOR=0.1 $(call test_emulated,arm-quick) -m "not slow"

test-emulated-fully: build cross-compiler
	$(call build,arm,$(ARM_OPTIONS) -DPLANISH_WERROR=ON)
	$(call test_emulated,arm)

cross-compiler: environment $(ARM_LIBRARIES)/unpacked
	@tools/need gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user

$(ARM_LIBRARIES)/unpacked:
	mkdir -p $(@D)/lists/partial $(@D)/cache
	$(ARM_APT) update
	cd $(@D) && $(ARM_APT) download libjson-c-dev libcmocka-dev libcmocka0 && for file in *.deb; do dpkg -x $$file . || exit; done
	touch $@
