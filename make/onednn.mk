# The back end on oneDNN, which micromamba installs from conda-forge.
ONEDNN = $(PLANISH_CACHE)/onednn
ONEDNN_LIBRARY = $(ONEDNN)/lib/libdnnl.so

.PHONY: test-onednn

$(ONEDNN_LIBRARY):
	micromamba create --quiet --yes --prefix $(ONEDNN) --channel conda-forge 'onednn=3.13=threadpool*'

# The build that `make test` uses gains the plug-in, and so does the wheel that it installs.
ifneq ($(filter test-onednn,$(MAKECMDGOALS)),)
build: | $(ONEDNN_LIBRARY)
build test: export dnnl_ROOT = $(ONEDNN)
endif

lint: | $(ONEDNN_LIBRARY)
lint: export dnnl_ROOT = $(ONEDNN)

# NumPy would load the system's libstdc++ first, which may be too old for oneDNN.
test-onednn: build
	$(CTEST) --test-dir build/release --build-config onednn --tests-regex onednn --no-tests=error
	$(call using,release) LD_PRELOAD=$(ONEDNN)/lib/libstdc++.so.6 $(PYTHON) -m pytest -q tests/onednn
