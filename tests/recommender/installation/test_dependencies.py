import re
import sys
import tomllib
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).parents[3]
OWN = {"index", "rerank", "recommender", "ui"}
MODULES = {"faiss-cpu": "faiss", "scikit-learn": "sklearn"}
IMPORT = re.compile(r"^ *(?:from (\w+)[\w.]* import |import (\w+)[\w.]*(?: as \w+)?(?:  #.*)?$)", re.MULTILINE)


def test_the_packages_that_are_declared_are_those_that_are_imported():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = (project["optional-dependencies"][name] for name in ("ray", "sql", "login", "metrics"))
    names = [Requirement(each).name for some in (project["dependencies"], *extras) for each in some]
    sources = (path.read_text(encoding="utf-8") for package in OWN for path in (ROOT / package).rglob("*.py"))
    imported = {"".join(found) for source in sources for found in IMPORT.findall(source)}
    assert imported - OWN - sys.stdlib_module_names == {MODULES.get(name, name.replace("-", "_")) for name in names}
