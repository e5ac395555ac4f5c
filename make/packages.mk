.PHONY: dist test-packages

dist: environment
	rm -rf dist
	tools/dist $(PYTHON) dist

# It compiles Planish twice more.
test-packages: dist
	@tools/need git
	$(PYTHON) -m pytest -q tests/packages
