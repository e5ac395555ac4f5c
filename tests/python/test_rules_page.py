from support import BUILD

from tools import rules


def test_table_is_current():
    assert rules.PAGE.read_text() == rules.page(BUILD), "run tools/rules.py"
