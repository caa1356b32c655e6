import re
from pathlib import Path


def test_the_manuals_examples_run():
    page = (Path(__file__).parents[2] / "docs" / "estimators.md").read_text(encoding="utf-8")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["model"].status_ == "optimal"
    assert names["tuned"].reg_ in names["tuned"].cv_results_["values"]
