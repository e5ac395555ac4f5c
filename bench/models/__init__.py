"""Trained models doing whole jobs, for `make test-models` and `python -m bench --suite models`."""
