# The back end on oneDNN, which micromamba installs from conda-forge.
ONEDNN = $(PLANISH_CACHE)/onednn
ONEDNN_LIBRARY = $(ONEDNN)/lib/libdnnl.so

.PHONY: test-onednn test-onednn-pip

$(ONEDNN_LIBRARY):
	micromamba create --quiet --yes --prefix $(ONEDNN) --channel conda-forge 'onednn=3.13=threadpool*'

# The build that `make test` uses gains the plug-in.
ifneq ($(filter test-onednn,$(MAKECMDGOALS)),)
build: | $(ONEDNN_LIBRARY)
build: export dnnl_ROOT = $(ONEDNN)
endif

lint: | $(ONEDNN_LIBRARY)
lint: export dnnl_ROOT = $(ONEDNN)

# NumPy would load the system's libstdc++ first, which may be too old for oneDNN.
test_onednn = $(call using,release) LD_PRELOAD=$(ONEDNN)/lib/libstdc++.so.6 $(PYTHON) -m pytest -q tests/onednn

test-onednn: build
	$(CTEST) --test-dir build/release --build-config onednn --tests-regex onednn --no-tests=error
	$(test_onednn)/test_backend.py

# It compiles Planish once more.
test-onednn-pip: environment | $(ONEDNN_LIBRARY)
	dnnl_ROOT=$(ONEDNN) $(test_onednn)/test_pip.py
