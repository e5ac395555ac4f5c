.PHONY: test-page bench-commands

test-page: build
	@tools/need graphviz chromium-headless-shell
	$(call using,release) $(PYTHON) -m pytest -q tests/page

bench-commands: build peers
	@tools/need graphviz
	$(call using,release) $(PYTHON) -m bench.commands $(BENCH_FLAGS)
