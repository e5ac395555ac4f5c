"""Each way to give Planish to pip works. `make test-packages` fills dist/ first."""

import pytest
from installing import ROOT, check_pip_install


@pytest.mark.parametrize("pattern", ["*.whl", "*.tar.gz"])
def test_a_file_of_dist(pattern, tmp_path):
    (package,) = (ROOT / "dist").glob(pattern)
    check_pip_install(package, tmp_path)


def test_a_git_url(tmp_path):
    check_pip_install(f"git+{ROOT.as_uri()}", tmp_path)
