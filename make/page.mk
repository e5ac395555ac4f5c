.PHONY: test-page

test-page: build
	@tools/need graphviz chromium-headless-shell
	$(call using,release) $(PYTHON) -m pytest -q tests/page
