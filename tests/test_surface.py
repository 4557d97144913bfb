"""The public interface, held to data/surface.txt in both directions.

Each line is one thing that a program may rely on: a name, an argument with its place and default,
a flag or a config key. `python tests/test_surface.py` adds what is new. Deleting a line breaks a
program that was written against a release.
"""

import ast
import importlib.util
import inspect
import pkgutil
import re
import textwrap
from pathlib import Path

import typer

LIST = Path(__file__).parent / "data/surface.txt"
MODULES = {
    "blokus_env": [
        "",
        ".agent",
        ".atomic",
        ".blokus_v0",
        ".engine",
        ".envs.rewards",
        ".records",
        ".render",
        ".rules",
        ".rules.checks",
        ".text",
        ".adapters.sb3",
    ],
    "blokus_agents": [
        "",
        ".analysis",
        ".arena",
        ".gtp",
        ".network",
        ".ratings",
        ".search",
        ".training",
    ],
}
OTHER_NAMES = [
    "blokus_agents.BoardWidget",
    "blokus_agents.budget.Budget",
    "blokus_agents.search.forest.TreeSettings",
    "blokus_agents.search.guided.SearchAgent",
    "blokus_agents.search.solver.solve",
    "blokus_env.__version__",
    "blokus_env.adapters.network.BoardNetwork",
]
# Modules whose library `make test` does not install. They are held to the list where it is.
OPTIONAL = {
    "blokus_env.adapters.openspiel": "pyspiel",
    "blokus_env.adapters.rllib": "ray",
    "blokus_env.adapters.tianshou": "tianshou",
    "blokus_env.adapters.torchrl": "torchrl",
    "blokus_env.jax": "jax",
}
ABSENT = [name for name, library in OPTIONAL.items() if not importlib.util.find_spec(library)]
ALGORITHMS = {
    "ppo": {},
    "lookahead": {},
    "alphazero": {},
    "imitation": {"records": "games", "variant": "duo"},
}
PROTOCOLS = {"__len__", "__getitem__", "__iter__", "__fspath__", "__enter__", "__call__"}


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith(("blokus_env", "blokus_agents"))


def shown(default):
    return re.sub(r" at 0x\w+", "", repr(default))


def arguments(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, p in enumerate(parameters):
        if p.kind == p.KEYWORD_ONLY and p.name.startswith("_"):
            continue
        kinds = {p.VAR_POSITIONAL: "*", p.VAR_KEYWORD: "**", p.KEYWORD_ONLY: p.name}
        how = kinds.get(p.kind, f"{place}" if p.kind == p.POSITIONAL_ONLY else f"{place}: {p.name}")
        yield f"{name}({how}{'' if p.default is p.empty else f'={shown(p.default)}'})"


def attributes(cls):
    """Those that its own methods assign to."""
    tree = ast.parse(textwrap.dedent(inspect.getsource(cls)))
    for node in ast.walk(tree):
        assigned = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        if assigned and getattr(node.value, "id", None) == "self":
            yield node.attr


def members(name, cls):
    for base in cls.__mro__[1:]:
        if issubclass(base, Exception):
            yield f"{name} is a {base.__name__}"
    if not issubclass(cls, Exception) and not getattr(cls, "_is_protocol", False):
        yield from arguments(name, cls)
    for base in filter(is_ours, cls.__mro__):
        for member in {*vars(base), *inspect.get_annotations(base), *attributes(base)}:
            if member in PROTOCOLS or not member.startswith(("_", "model_")):
                yield f"{name}.{member}"
                if inspect.isroutine(value := getattr(cls, member, None)) and is_ours(value):
                    yield from arguments(f"{name}.{member}", value)


def names():
    modules = [package + part for package, parts in MODULES.items() for part in parts]
    modules += [name for name in OPTIONAL if name not in ABSENT]
    paths = [f"{m}.{name}" for m in modules for name in importlib.import_module(m).__all__]
    described = {}
    for path in [*sorted(paths, key=lambda p: (p.count("."), p.islower())), *OTHER_NAMES]:
        module, _, name = path.rpartition(".")
        thing = getattr(importlib.import_module(module), name)
        thing = getattr(thing, "py_func", thing)
        yield path
        if not (is_ours(thing) and (inspect.isclass(thing) or inspect.isfunction(thing))):
            continue
        if name.islower() and inspect.isclass(thing) and thing in described:
            yield f"{path} is {described[thing]}"
            continue
        described.setdefault(thing, path)
        yield from members(path, thing) if inspect.isclass(thing) else arguments(path, thing)


def flags():
    from blokus_agents.commands import build_app

    for name, command in typer.main.get_command(build_app()).commands.items():
        yield f"blokus {name}"
        for p in command.params:
            form = "required" if p.required else f"= {shown(p.default)}"
            values = 0 if getattr(p, "is_flag", False) else p.nargs
            for flag in (*p.opts, *p.secondary_opts):
                yield f"blokus {name} {flag} takes {values} {form}"


def config_keys():
    from blokus_agents.training import load_config

    for algorithm, needed in ALGORITHMS.items():
        for key, value in load_config({"algorithm": algorithm, **needed}).model_dump().items():
            yield f"config {algorithm}: {key} = {value!r}"


def surface():
    return {*names(), *flags(), *config_keys()}


def listed():
    return set(LIST.read_text("utf-8").splitlines())


def test_the_public_interface_is_the_listed_one():
    found = surface()
    unchecked = tuple(f"{name}." for name in ABSENT)
    released = {line for line in listed() if not line.startswith(unchecked)}
    assert sorted(released - found) == [], "these were released, and must keep working"
    assert sorted(found - listed()) == [], f"if these are meant to be public, run {__file__}"


def taken_from_the_environment(source):
    """The dotted names of `blokus_env` that some code imports, or reads from an imported module."""
    nodes, bound = list(ast.walk(ast.parse(source))), {}
    for node in nodes:
        if isinstance(node, ast.Import):
            bound |= {alias.asname or alias.name: alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            bound |= {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}
    bound = {name: path for name, path in bound.items() if path.split(".")[0] == "blokus_env"}
    yield from bound.values()
    for node in nodes:
        path = isinstance(node, ast.Attribute) and bound.get(ast.unparse(node.value))
        if path and inspect.ismodule(pkgutil.resolve_name(path)):
            yield f"{path}.{node.attr}"


def test_the_agents_use_only_public_names_of_the_environment():
    public = listed() | {f"blokus_env{part}" for part in MODULES["blokus_env"]}
    package = Path(importlib.util.find_spec("blokus_agents").origin).parent
    used = {
        (name, path.relative_to(package).as_posix())
        for path in package.rglob("*.py")
        for name in taken_from_the_environment(path.read_text("utf-8"))
    }
    assert {"blokus_env.Game", "blokus_env.rules.checks.integer"} <= {name for name, _ in used}
    assert sorted(use for use in used if use[0] not in public) == []


if __name__ == "__main__":
    LIST.write_text("".join(f"{line}\n" for line in sorted(listed() | surface())), "utf-8")
