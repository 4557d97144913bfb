"""Reads configs as people write them, and says what is wrong with one."""

import contextlib
import os
import re
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any

import yaml
from pydantic import ValidationError

from blokus_agents.shipped import config_file
from blokus_agents.training.loop.config import Config, Dotted
from blokus_env.rules import checks
from blokus_env.text import decode_text

ConfigLike = str | os.PathLike[str] | Mapping[str, Any] | Config
_MOST_BYTES = 500_000
_MOST_VALUES = 10_000
_DEEPEST = 20


class _Loader(yaml.SafeLoader):
    """Reads numbers as YAML 1.2 does, and pairs as Python does. It refuses repeats and vast input.

    PyYAML on its own takes 3e-4 for text, 010 for eight and 1:30 for ninety.
    """

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth, self._sizes = 0, dict[int, int]()
        self._size = 0
        """The values so far, with aliases written out and long texts counting for many."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        event, before = self.peek_event(), self._size  # type: ignore[no-untyped-call]
        if self._depth == _DEEPEST:
            problem = f"a config can be nested {_DEEPEST} deep at most"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
        self._depth += 1
        node = super().compose_node(parent, index)
        self._depth -= 1
        if isinstance(event, yaml.AliasEvent):  # one that is still open would hold itself
            self._size += self._sizes.get(id(node), _MOST_VALUES)
        else:
            self._size += 1 + len(getattr(event, "value", "")) // 100
            self._sizes[id(node)] = self._size - before
        if self._size > _MOST_VALUES:
            problem = f"a config can hold {_MOST_VALUES:,} values at most, with aliases written out"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
        return node

    def construct_number(self, node: yaml.ScalarNode) -> int | float | str:
        is_dotted = re.fullmatch(r"[1-9][0-9]{0,2}\.[0-9]{3}", node.value)
        for kind in (int, Dotted if is_dotted else float):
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

    def construct_pair(self, node: yaml.ScalarNode) -> list[int]:
        return [int(number) for number in node.value.strip("()").split(",")]


_Loader.add_constructor("!pair", _Loader.construct_pair)
_Loader.add_implicit_resolver("!pair", re.compile(r"^\( *-?[0-9]+ *, *-?[0-9]+ *\)$"), ["("])
for _tag in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_number)
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)[eE][-+]?[0-9]+$"),
    list("-+.0123456789"),
)


def read_settings(source: ConfigLike) -> dict[str, Any]:
    """The unchecked settings in a file, a shipped config, a mapping or a Config."""
    if isinstance(source, Config):
        own = "algorithm" in source.model_fields_set or source._owner is None
        return dict(source) | ({} if own else {"algorithm": source._owner})
    if isinstance(source, Mapping):
        return dict(source)
    path = config_file(source)
    with path.open("rb") as file:
        data = file.read(_MOST_BYTES + 1)
    if len(data) > _MOST_BYTES:
        raise ValueError(
            f"{path} is too large for a config, which has {_MOST_BYTES:,} bytes at most"
        )
    # YAML forbids tabs, and does not count a no-break space from a web page as a space.
    settings = _parse(decode_text(data).replace("\N{NO-BREAK SPACE}", " ").expandtabs(2), str(path))
    if not isinstance(settings, dict):
        raise ValueError(f"{path} must hold settings, one 'key: value' to a line")
    return {"version": None} | settings


def _parse(text: str, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(f"{origin}{line}: {error.problem}") from None
    except RecursionError:  # aliases can nest further than the text does
        raise ValueError(f"{origin}: a config can be nested {_DEEPEST} deep at most") from None
    except (yaml.YAMLError, ValueError) as error:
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


def check(kind: type[Config], settings: dict[str, Any]) -> Config:
    try:
        checks.known_names("config key", settings, kind.model_fields)
    except ValueError as error:
        cause, name = str(error).partition("; choose from")[0], settings["algorithm"]
        raise ValueError(f"{cause}; --dry-run lists the keys of algorithm {name}") from None
    try:
        return kind(**settings)
    except ValidationError as error:
        raise ValueError("; ".join(map(_explain, error.errors()))) from None


def _explain(problem: Mapping[str, Any]) -> str:
    message = problem["msg"].removeprefix("Value error, ")
    if not problem["loc"]:
        return str(message)
    if problem["type"] == "missing":
        return f"config key {problem['loc'][0]!r} must be given"
    return f"config key {problem['loc'][0]!r} is {reprlib.repr(problem['input'])}: {message}"


def config_text(config: Config) -> str:
    """Every setting, as YAML that `load_config` reads back."""
    settings = config.model_dump(mode="json")
    first = {name: settings[name] for name in ("version", "algorithm")}
    return yaml.safe_dump(first | settings, sort_keys=False, allow_unicode=True)
