# Other processors under qemu-user, from an x86-64 Debian machine.
ARM_LIBRARIES = $(PLANISH_CACHE)/arm64
ARM_OPTIONS = --toolchain cmake/aarch64.cmake -DCMAKE_FIND_ROOT_PATH=$(ARM_LIBRARIES) -DPLANISH_PYTHON=OFF \
    -DPLANISH_WERROR=ON
# Lists of its own keep Arm's packages out of the system's.
ARM_APT = apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State::Status=/dev/null \
    -o Dir::State::Lists=$(ARM_LIBRARIES)/lists -o Dir::Cache=$(ARM_LIBRARIES)/cache
TEST_EMULATED = $(call using,release) $(PYTHON) -m pytest -q tests/emulated

.PHONY: test-emulated test-emulated-fully build-arm

test-emulated: build build-arm
	PLANISH_TEST_FACTOR=0.1 $(TEST_EMULATED) -m "not slow"

test-emulated-fully: build build-arm
	$(TEST_EMULATED)

build-arm: environment $(ARM_LIBRARIES)/unpacked
	@tools/need gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
	$(call build,arm,$(ARM_OPTIONS))

$(ARM_LIBRARIES)/unpacked:
	mkdir -p $(@D)/lists/partial $(@D)/cache
	$(ARM_APT) update
	cd $(@D) && $(ARM_APT) download libjson-c-dev libcmocka-dev libcmocka0 && for file in *.deb; do dpkg -x $$file . || exit; done
	touch $@
