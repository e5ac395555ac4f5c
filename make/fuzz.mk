# `make fuzz` runs each fuzzer for FUZZ_SECONDS, and `make fuzz-onnx` runs one. A finding is saved in build/fuzz/findings.
FUZZ_SECONDS ?= 600
FUZZERS = onnx tflite $(FRAMEWORKS) tensor

.PHONY: fuzz fuzzers $(FUZZERS:%=fuzz-%)

fuzz: $(FUZZERS:%=fuzz-%)

fuzzers: environment
	@tools/need clang libclang-rt-dev llvm
	$(call configure,fuzz,-DCMAKE_C_COMPILER=clang -DPLANISH_SANITIZE=ON -DPLANISH_FUZZ=ON -DPLANISH_PYTHON=OFF)
	cmake --build build/fuzz --target fuzz_model fuzz_tensor

build/fuzz/corpus/seeded: tests/fuzz/seeds.py $(FRAMEWORKS:%=$(ORACLES)/%/small/written) | build
	$(call using,release) $(PYTHON) $< $(@D)
	touch $@

# With this many edges, the entropic schedule takes most of the time for itself.
$(FUZZERS:%=fuzz-%): fuzz-%: fuzzers build/fuzz/corpus/seeded
	mkdir -p build/fuzz/findings
	ASAN_OPTIONS=allocator_may_return_null=1 build/fuzz/tests/c/fuzz/fuzz_$(if $(filter tensor,$*),tensor,model) \
	    build/fuzz/corpus/$* -max_total_time=$(FUZZ_SECONDS) -timeout=60 -max_len=32000 -mutate_depth=3 -entropic=0 \
	    -artifact_prefix=build/fuzz/findings/$*-
