.PHONY: test-limits sanitize-threads bench-scaling

# It needs 8 GB of memory.
test-limits: build
	PLANISH_FULL_LIMITS=1 $(call using,release) $(PYTHON) -m pytest -q tests/python/test_limits.py

# ThreadSanitizer cannot cope with the wide random addresses of recent kernels.
sanitize-threads: environment
	$(call configure,threads,-DPLANISH_PYTHON=OFF -DCMAKE_BUILD_TYPE=None \
	    -DCMAKE_C_FLAGS="-fsanitize=thread -Og -g1 -DPLANISH_SANITIZE")
	cmake --build build/threads --target test_api test_base test_serving
	TSAN_OPTIONS="allocator_may_return_null=1 die_after_fork=0" setarch --addr-no-randomize \
	    $(CTEST) --test-dir build/threads -R '^test_(api|base|serving)$$'

bench-scaling: build
	@tools/need time
	$(call using,release) $(PYTHON) -m bench.scaling $(BENCH_FLAGS)
