"""The package, the citation, the licence and the changelog describe the same release."""

import re
import tomllib
from pathlib import Path

import yaml

import blokus_env

ROOT = Path(__file__).parents[1]


def read(name):
    return (ROOT / name).read_text("utf-8")


PROJECT = tomllib.loads(read("pyproject.toml"))["project"]


def test_the_citation_is_of_this_release():
    citation = yaml.safe_load(read("CITATION.cff"))
    assert citation["version"] == blokus_env.__version__
    assert (citation["title"], citation["abstract"]) == (PROJECT["name"], PROJECT["description"])
    for key in ("authors", "license", "keywords"):
        assert citation[key] == PROJECT[key]


def test_the_licence_is_the_declared_one():
    [file], [author] = PROJECT["license-files"], PROJECT["authors"]
    assert read(file).startswith(f"{PROJECT['license']} License")
    assert re.search(rf"Copyright .* {author['name']}\n", read(file))


def test_the_changelog_starts_with_this_release():
    assert re.findall(r"^## (.*)", read("CHANGELOG.md"), re.MULTILINE)[0] == blokus_env.__version__


def test_the_light_install_has_the_packages_own_bounds():
    light = {line for line in read("requirements-light.txt").splitlines() if line[0] != "#"}
    left_out = {re.match(r"\w+", line)[0] for line in light ^ set(PROJECT["dependencies"])}
    assert left_out == {"safetensors", "scipy", "tensorboard", "torch"}
