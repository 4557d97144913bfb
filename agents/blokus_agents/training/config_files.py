"""Reads configs as people write them, and says what is wrong with one."""

import codecs
import contextlib
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from blokus_agents.training.config import CONFIGS, VERSION, Config
from blokus_env.rules import checks

ConfigLike = str | os.PathLike[str] | Mapping[str, Any] | Config
_PACKAGE = Path(__file__).parents[1]


class _Loader(yaml.SafeLoader):
    """Reads numbers as YAML 1.2 does, and refuses a key that is given twice.

    PyYAML on its own takes 3e-4 for text, 010 for eight and 1:30 for ninety.
    """

    def construct_number(self, node: yaml.ScalarNode) -> int | float | str:
        for kind in (int, float):
            with contextlib.suppress(ValueError):
                return kind(node.value)
        return str(node.value)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                problem = f"{key.value} is set twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


for _tag in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_number)
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)[eE][-+]?[0-9]+$"),
    list("-+.0123456789"),
)


def shipped_configs() -> dict[str, Path]:
    """A wheel has them in the package, and a checkout at its top."""
    folder = _PACKAGE / "configs"
    folder = folder if folder.is_dir() else _PACKAGE.parents[1] / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def read_settings(source: ConfigLike) -> dict[str, Any]:
    """The unchecked settings in a file, a shipped config, a mapping or a Config."""
    if isinstance(source, Config):
        return source.model_dump()
    if isinstance(source, Mapping):
        return dict(source)
    path = Path(source).expanduser()
    if not path.exists() or path.is_dir():
        shipped = shipped_configs()
        if str(source).removesuffix(".yaml") not in shipped:
            raise ValueError(
                f"{source} is neither a file nor a shipped config ({', '.join(shipped)})"
            )
        path = shipped[str(source).removesuffix(".yaml")]
    settings = _parse(_decode(path.read_bytes()), str(path))
    if not isinstance(settings, dict):
        raise ValueError(f"{path} must hold settings, one 'key: value' to a line")
    return settings


def _decode(data: bytes) -> str:
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError:
        text = data.decode("cp1252", "replace")
    # YAML forbids tabs, and does not count a no-break space from a web page as a space.
    return text.replace("\N{NO-BREAK SPACE}", " ").expandtabs(2)


def _parse(text: str, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(f"{origin}{line}: {error.problem}") from None
    except yaml.YAMLError as error:
        raise ValueError(f"{origin} is not YAML: {error}") from None


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    """Settings from texts of the form KEY=VALUE, with the value in YAML."""
    settings = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise ValueError(f"--set takes KEY=VALUE, not {assignment!r}")
        settings[key.strip()] = _parse(value, f"--set {assignment}")
    return settings


def load_config(source: ConfigLike, /, **overrides: Any) -> Config:
    """A checked config. Overriding `minutes` or `steps` replaces both of the source's limits."""
    settings = read_settings(source)
    if any(overrides.get(limit) is not None for limit in ("minutes", "steps")):
        settings |= {"minutes": None, "steps": None}
    settings |= overrides
    if str(settings.get("version", VERSION)) not in map(str, range(1, VERSION + 1)):
        raise ValueError(
            f"the config has version {settings['version']!r}, and this release reads up to "
            f"version {VERSION}"
        )
    kind = CONFIGS[checks.one_of("algorithm", settings.get("algorithm", "ppo"), CONFIGS)]
    checks.known_names("config key", settings, kind.model_fields)
    try:
        return kind(**settings)
    except ValidationError as error:
        raise ValueError("; ".join(map(_explain, error.errors()))) from None


def _explain(problem: Mapping[str, Any]) -> str:
    message = problem["msg"].removeprefix("Value error, ")
    if not problem["loc"]:
        return str(message)
    return f"config key {problem['loc'][0]!r} is {problem['input']!r}: {message}"


def config_text(config: Config) -> str:
    """Every setting, as YAML that `load_config` reads back."""
    settings = config.model_dump(mode="json")
    first = {name: settings[name] for name in ("version", "algorithm")}
    return yaml.safe_dump(first | settings, sort_keys=False, allow_unicode=True)
