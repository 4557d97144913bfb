"""The interface that users are shown, held to data/surface.txt in both directions.

Each line is one thing that a program may rely on: a name, an argument with its place and default,
a flag or a config key. A name counts once the code in the manual, an example or a notebook has it.
`python tests/test_surface.py` adds what is newly shown. Deleting a line breaks a program that was
written against a release, so it needs an upgrade step in the changelog.
"""

import ast
import importlib.util
import inspect
import json
import pkgutil
import re
import textwrap
from pathlib import Path

import typer

ROOT = Path(__file__).parents[1]
LIST = ROOT / "tests/data/surface.txt"
PUBLIC = re.findall(r"`(blokus_[\w.]+)`", (ROOT / "docs/reference.md").read_text("utf-8"))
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


def plain(default):
    return re.sub(r" at 0x\w+", "", repr(default))


def arguments(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for place, p in enumerate(parameters):
        if p.kind == p.KEYWORD_ONLY and p.name.startswith("_"):
            continue
        kinds = {p.VAR_POSITIONAL: "*", p.VAR_KEYWORD: "**", p.KEYWORD_ONLY: p.name}
        how = kinds.get(p.kind, f"{place}" if p.kind == p.POSITIONAL_ONLY else f"{place}: {p.name}")
        yield f"{name}({how}{'' if p.default is p.empty else f'={plain(p.default)}'})"


def attributes(cls):
    """Those that its own methods assign to."""
    tree = ast.parse(textwrap.dedent(inspect.getsource(cls)))
    for node in ast.walk(tree):
        assigned = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        if assigned and getattr(node.value, "id", None) == "self":
            yield node.attr


def members(name, cls, public):
    """What it inherits from a public class is listed there."""
    inherited = set()
    for base in cls.__mro__[1:]:
        if issubclass(base, Exception) or base in public:
            yield f"{name} is a {base.__name__}"
            inherited.update(base.__mro__)
    if not issubclass(cls, Exception) and not getattr(cls, "_is_protocol", False):
        yield from arguments(name, cls)
    for base in filter(is_ours, set(cls.__mro__) - inherited):
        for member in {*vars(base), *inspect.get_annotations(base), *attributes(base)}:
            if member in PROTOCOLS or not member.startswith(("_", "model_")):
                yield f"{name}.{member}"
                if inspect.isroutine(value := getattr(cls, member, None)) and is_ours(value):
                    yield from arguments(f"{name}.{member}", value)


def public_names():
    """What the reference lists: a module stands for its `__all__`."""
    for path in set(PUBLIC) - set(ABSENT):
        thing = pkgutil.resolve_name(path)
        yield from (f"{path}.{n}" for n in thing.__all__) if inspect.ismodule(thing) else [path]


def names():
    """Something with two names is described under the shorter."""
    homes = {}
    for path in sorted(public_names(), key=lambda p: (p.count("."), p.islower(), p)):
        thing = pkgutil.resolve_name(path)
        thing = getattr(thing, "py_func", thing)
        ours = is_ours(thing) and (inspect.isclass(thing) or inspect.isfunction(thing))
        home = homes.setdefault(thing, path) if ours else path
        yield path if home == path else f"{path} is {home}"
    for thing, path in homes.items():
        yield from members(path, thing, homes) if inspect.isclass(thing) else arguments(path, thing)


def flags():
    from blokus_agents.commands import build_app

    for name, command in typer.main.get_command(build_app()).commands.items():
        yield f"blokus {name}"
        for p in command.params:
            form = "required" if p.required else f"= {plain(p.default)}"
            values = 0 if getattr(p, "is_flag", False) else p.nargs
            for flag in (*p.opts, *p.secondary_opts):
                yield f"blokus {name} {flag} takes {values} {form}"


def config_keys():
    from blokus_agents.training import load_config

    keys = {}
    for algorithm, needed in ALGORITHMS.items():
        config = load_config({"algorithm": algorithm, **needed}).model_dump()
        keys[algorithm] = {f"{key} = {value!r}" for key, value in config.items()}
    shared = set.intersection(*keys.values())
    yield from (f"config: {key}" for key in shared)
    for algorithm, own in keys.items():
        yield from (f"config {algorithm}: {key}" for key in own - shared)


def shown_code():
    """The manual's code, in blocks and in sentences, with the examples and the notebooks."""
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    prose = [page.read_text("utf-8") for page in pages]
    prose = [text for text in prose if "docs/generate.py` writes" not in text]
    code = [file.read_text("utf-8") for file in (ROOT / "examples").glob("*.py")]
    for notebook in (ROOT / "notebooks").glob("*.ipynb"):
        for cell in json.loads(notebook.read_bytes())["cells"]:
            (code if cell["cell_type"] == "code" else prose).append("".join(cell["source"]))
    return "\n".join([*code, *re.findall(r"```.*?```|`[^`\n]*`", "\n".join(prose), re.DOTALL)])


def only_shown(lines, code):
    """The lines of names whose last word is in the code, and of arguments that it may pass."""
    words = set(re.findall(r"\w+", code))
    dotted = {*re.findall(r"(?:\.|`|def )(\w+)\b(?!=)", code), *PROTOCOLS}
    keywords = set(re.findall(r"\w+(?=[=`,)])", code))
    for line in lines:
        path, argument = re.match(r"([\w.]+)(?:\((.*)\))?", line).groups()
        *_, owner, name = path.split(".")
        if name not in (words if owner.islower() else dotted):
            continue
        optional = argument and re.match(r"(?:\d+: )?(\w+)=", argument)
        if not optional or optional[1] in keywords:
            yield line


def listed():
    return set(LIST.read_text("utf-8").splitlines())


def surface():
    """All that works today, and the part of it that is shown. The manual has every flag and key."""
    public, generated = set(names()), {*flags(), *config_keys()}
    return public | generated, {*only_shown(public, shown_code()), *generated}


def test_the_shown_interface_is_the_listed_one():
    found, promised = surface()
    unchecked = tuple(f"{name}." for name in ABSENT)
    released = {line for line in listed() if not line.startswith(unchecked)}
    assert sorted(released - found) == [], "these were released, and must keep working"
    assert sorted(promised - listed()) == [], f"if these are meant to be public, run {__file__}"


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
    public = {*PUBLIC, *public_names()}
    package = Path(importlib.util.find_spec("blokus_agents").origin).parent
    used = {
        (name, path.relative_to(package).as_posix())
        for path in package.rglob("*.py")
        for name in taken_from_the_environment(path.read_text("utf-8"))
    }
    assert {"blokus_env.Game", "blokus_env.rules.checks.integer"} <= {name for name, _ in used}
    assert sorted(use for use in used if use[0] not in public) == []


if __name__ == "__main__":
    LIST.write_text("".join(f"{line}\n" for line in sorted(listed() | surface()[1])), "utf-8")
