.PHONY: clients test-clients bench-clients bench-python

# silero-vad brings PyTorch.
clients: environment
	@tools/need espeak-ng
	$(PIP_INSTALL) -r tests/clients/requirements.txt

test-clients: build clients
	$(call using,release) $(PYTHON) -m pytest -q tests/clients

bench-clients: build clients
	$(call using,release) $(PYTHON) -m bench.clients $(BENCH_FLAGS)

bench-python: build peers
	$(call using,release) $(PYTHON) -m bench.calls $(BENCH_FLAGS)
