GRAPHS_FIRST ?= 0
GRAPHS_COUNT ?= 100000

.PHONY: test-graphs

test-graphs: build
	PYTHONPATH=$(CURDIR)/build/release/python:$(CURDIR):$(CURDIR)/tests/python \
	    $(PYTHON) -m random_graphs $(GRAPHS_FIRST) $(GRAPHS_COUNT)
