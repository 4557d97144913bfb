"""The reference is made from docstrings, so each public one must give arguments and shapes."""

import ast
import inspect
import pkgutil
import re
import textwrap
from pathlib import Path

REFERENCE = (Path(__file__).parents[1] / "docs/reference.md").read_text("utf-8")
ARRAY = re.compile(r"NDArray|ndarray|Tensor\b|ArrayLike")
SHAPE = re.compile(r"\([^()]*,[^()]*\)|[Ss]hape|scalar")


def is_ours(thing):
    return str(getattr(thing, "__module__", "")).startswith(("blokus_env", "blokus_agents"))


def public_names():
    """What the reference lists, with each module's `__all__` and each class's members."""
    for path in re.findall(r"`(blokus_[\w.]+)`", REFERENCE):
        try:
            thing = pkgutil.resolve_name(path)
        except (AttributeError, ImportError):  # an absent library
            continue
        for name in [f"{path}.{n}" for n in thing.__all__] if inspect.ismodule(thing) else [path]:
            yield name
            if inspect.isclass(found := pkgutil.resolve_name(name)):
                members = {m for base in filter(is_ours, found.__mro__) for m in vars(base)}
                members = {m for m in members if not m.startswith(("_", "model_"))}
                yield from (f"{name}.{member}" for member in members)


def public_things():
    """Each of our classes, functions and properties once, by its first public name."""
    found = {}
    for name in sorted(public_names()):
        thing = pkgutil.resolve_name(name)
        for wrapped in ("py_func", "fget", "func", "__func__"):
            thing = getattr(thing, wrapped, thing)
        if is_ours(thing) and (inspect.isclass(thing) or inspect.isfunction(thing)):
            found.setdefault(thing, name)
    return {name: thing for thing, name in found.items() if not name.endswith("__")}


def entry(doc, name):
    """What `doc` says of one argument or attribute: its entry in a section, or its paragraphs."""
    if listed := re.search(rf"^( +)\**{name}: (.*(\n\1 +.*)*)", doc, re.MULTILINE):
        return listed[2]
    return " ".join(part for part in doc.split("\n\n") if re.search(rf"`\**{name}\b", part))


def fields(cls):
    """The annotation and the docstring of each attribute that the class's body declares."""
    body = ast.parse(textwrap.dedent(inspect.getsource(cls))).body[0].body
    for node, after in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.AnnAssign) and not node.target.id.startswith(("_", "model_")):
            text = after.value.value if isinstance(after, ast.Expr) else ""
            yield node.target.id, ast.unparse(node.annotation), text


def gaps(thing):
    doc = inspect.cleandoc(thing.__doc__ or "")
    if not doc or doc.startswith(f"{thing.__name__}("):  # as a dataclass writes for itself
        yield "a docstring"
    function, described = thing, {}
    if inspect.isclass(thing):
        for name, annotation, text in fields(thing):
            described[name] = text or entry(doc, name)
            if ARRAY.search(annotation) and not SHAPE.search(described[name]):
                yield f"the shape of {name}"
        function = vars(thing).get("__init__")
        if not is_ours(function) or function.__code__.co_filename.startswith("<"):
            yield from (name for name, text in described.items() if not text)
            return
    signature = inspect.signature(function)
    for name, parameter in signature.parameters.items():
        if name in ("self", "cls") or name.startswith("_"):
            continue
        if not (text := entry(doc, name)):
            yield name
        elif ARRAY.search(str(parameter.annotation)) and not SHAPE.search(text):
            yield f"the shape of {name}"
    returned = doc.partition("Returns:")[2] or doc.partition("Args:")[0]
    if ARRAY.search(str(signature.return_annotation)) and not SHAPE.search(returned):
        yield "the shape of the result"


def test_every_public_docstring_gives_its_arguments_and_shapes():
    things = public_things()
    assert {"blokus_env.Game", "blokus_env.Game.board", "blokus_env.engine.play"} <= set(things)
    lacking = [f"{name}: {', '.join(g)}" for name, x in things.items() if (g := list(gaps(x)))]
    assert not lacking, "\n".join(lacking)
