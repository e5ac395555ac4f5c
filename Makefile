# Each target first installs what it lacks: Debian packages with apt, and Python packages into $(VENV).
VENV ?= .venv
PLANISH_CACHE ?= $(HOME)/.cache/planish
PYTEST_FLAGS ?= -m "not slow"

PYTHON = $(abspath $(VENV))/bin/python
PIP_INSTALL = $(PYTHON) -m pip install -q --disable-pip-version-check
C_FILES = $(shell find include src cli python examples tests -name '*.[ch]')
OLD_ONNX = $(PLANISH_CACHE)/old-onnx/onnx
ONNX2TF = $(PLANISH_CACHE)/onnx2tf/bin/onnx2tf
ONNX2TF_PYTHON ?= python3
FRAMEWORKS = $(patsubst tests/frameworks/%/requirements.txt,%,$(wildcard tests/frameworks/*/requirements.txt))
ORACLES = $(PLANISH_CACHE)/frameworks
# $(call build,NAME,OPTIONS) configures and builds build/NAME, and $(call using,NAME) runs a command with what is there.
configure = cmake -S . -B build/$(1) -G Ninja --log-level=WARNING $(2)
build = $(call configure,$(1),$(2)) && cmake --build build/$(1)
using = PYTHONPATH=$(CURDIR)/build/$(1)/python PATH="$(CURDIR)/build/$(1):$$PATH"
CTEST = ctest --output-on-failure --parallel "$$(nproc)"
TIDY = xargs -P "$$(nproc)" -n 8 clang-tidy --quiet -p build/lint --extra-arg=-fno-caret-diagnostics
WITH_PYTHON = -DPython_EXECUTABLE=$(PYTHON)

.PHONY: demo build test sanitize lint bench bench-simplify bench-frameworks bench-tflite test-conversions test-models test-frameworks compiler environment peers clean

demo: compiler
	$(call build,demo,-DPLANISH_PYTHON=OFF -DPLANISH_TESTS=OFF)
	build/demo/planish run examples/digits.onnx -i examples/digit.npy

build: environment
	$(call build,release,$(WITH_PYTHON) $(CMAKE_FLAGS))

test: build $(OLD_ONNX)
	$(CTEST) --test-dir build/release
	$(call using,release) $(PYTHON) -m pytest -q $(PYTEST_FLAGS)

# Python is not built for AddressSanitizer, so that is preloaded; and Python leaks, so only the C tests look for leaks.
sanitize: environment $(OLD_ONNX)
	$(call build,sanitize,$(WITH_PYTHON) -DPLANISH_SANITIZE=ON -DCMAKE_C_COMPILER=gcc)
	ASAN_OPTIONS=allocator_may_return_null=1 $(CTEST) --test-dir build/sanitize
	$(call using,sanitize) ASAN_OPTIONS=allocator_may_return_null=1:detect_leaks=0 \
	    LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so.6)" \
	    $(PYTHON) -m pytest -q --capture=sys -m "not slow"

lint: environment
	@tools/need clang clang-format clang-tidy
	clang-format --dry-run --Werror $(C_FILES)
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy
	$(PYTHON) tools/check_includes.py
	$(call configure,lint,$(WITH_PYTHON) -DCMAKE_C_COMPILER=clang)
	find src cli python examples -name '*.c' | $(TIDY)
	find tests -name '*.c' | $(TIDY) --checks='-clang-analyzer-*'

bench: build peers
	$(call using,release) $(PYTHON) -m bench $(BENCH_FLAGS)

bench-simplify: build peers
	@tools/need time
	$(PIP_INSTALL) -r bench/simplify-requirements.txt
	$(call using,release) $(PYTHON) -m bench.simplify $(BENCH_FLAGS)

bench-frameworks: build peers $(FRAMEWORKS:%=$(ORACLES)/%/small/written) $(FRAMEWORKS:%=$(ORACLES)/%/large/written)
	for name in $(FRAMEWORKS); do test ! -f bench/$$name-requirements.txt || $(PYTHON) -m pip \
	    --python $(ORACLES)/$$name/env/bin/python install -q -r bench/$$name-requirements.txt || exit; done
	$(call using,release) $(PYTHON) -m bench.frameworks $(BENCH_FLAGS)

bench-tflite: build peers $(ONNX2TF)
	$(call using,release) $(PYTHON) -m bench.tflite $(BENCH_FLAGS)

# It pins its own releases of onnx and NumPy. Its current ones need Python 3.12.
$(ONNX2TF):
	$(ONNX2TF_PYTHON) -m venv $(PLANISH_CACHE)/onnx2tf
	$(@D)/python -m pip install -q --disable-pip-version-check onnx2tf

test-conversions: build peers
	@tools/need time
	$(call using,release) $(PYTHON) -m pytest -q tests/conversions

test-models: build peers $(FRAMEWORKS:%=$(ORACLES)/%/large/written)
	$(call using,release) $(PYTHON) -m pytest -q tests/frameworks -k large
	$(call using,release) $(PYTHON) -m pytest tests/models

test-frameworks: build $(FRAMEWORKS:%=$(ORACLES)/%/small/written)
	$(call using,release) $(PYTHON) -m pytest -q tests/frameworks -k "not large"

# Each framework lives in an environment of its own, where one process writes all its cases.
.PRECIOUS: $(ORACLES)/%/env/installed
$(ORACLES)/%/env/installed: tests/frameworks/%/requirements.txt | environment
	$(PYTHON) -m venv --without-pip $(@D)
	$(PYTHON) -m pip --python $(@D)/bin/python install -q --disable-pip-version-check --no-compile -r $<
	touch $@

write_cases = PYTHONPATH=tests/frameworks $(ORACLES)/$*/env/bin/python tests/frameworks/$*/write_cases.py $(@D)
.SECONDEXPANSION:
ORACLE_SOURCES = $(ORACLES)/%/env/installed tests/frameworks/recorder.py $$(wildcard tests/frameworks/$$*/*.py)
$(ORACLES)/%/small/written: $(ORACLE_SOURCES)
	$(write_cases)
$(ORACLES)/%/large/written: $(ORACLE_SOURCES)
	$(write_cases)

compiler:
	@tools/need gcc libc6-dev cmake ninja-build libxxhash-dev libjson-c-dev

environment: compiler
	@tools/need libcmocka-dev python3-dev python3-venv pkgconf mandoc
	@test -x $(PYTHON) || python3 -m venv $(VENV)
	$(PIP_INSTALL) -r tests/requirements.txt

peers: environment
	@tools/need espeak-ng
	$(PIP_INSTALL) -r tests/requirements.txt -r bench/requirements.txt

# Only for its data: newer releases no longer ship the suite's PyTorch cases.
$(OLD_ONNX): | environment
	$(PIP_INSTALL) --no-deps --no-compile --target $(@D) onnx==1.20.1

clean:
	rm -rf build

include $(wildcard make/*.mk)
