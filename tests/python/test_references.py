"""The references leave nothing public out, and the links of the docs lead somewhere."""

import ast
import dataclasses
import inspect
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import ebro
from documents import PAGES, prose
from ebro import _alter, _merge, _streams, _write, either, jobs
from support import EBRO, ROOT

DOCS = ROOT / "docs"
CLASSES = [
    *(it for name in ebro.__all__ if inspect.isclass(it := getattr(ebro, name))),
    *(getattr(jobs, name) for name in jobs.__all__),
    _alter.Alter,
    either.Ok,
    either.Err,
]
# Calls return these, so their constructors are no concern of a user's.
HANDED_OUT = [
    _alter.Alter,
    ebro.Appender,
    ebro.BatchStream,
    ebro.MergeBuilder,
    ebro.TableWriter,
    ebro.Transaction,
]


def absent(names, text):
    """Those that no span of code in the text starts with, after any dotted prefix."""
    return [it for it in names if not re.search(rf"`(\w+\.)*{re.escape(it)}(?![\w-])", text)]


def call(name, function):
    """As the reference spells it: without `self` and annotations."""
    given = inspect.signature(function).parameters.values()
    plain = [it.replace(annotation=it.empty) for it in given if it.name != "self"]
    return name + str(inspect.Signature(plain)).replace("'", '"')


def members(kind):
    """Each public member as the reference spells it, with the class that defines it."""
    for owner in (it for it in kind.__mro__ if it.__module__.startswith("ebro")):
        names = [*vars(owner), *inspect.get_annotations(owner)]
        for name in dict.fromkeys(it for it in names if not it.startswith("_")):
            value = getattr(kind, name, None)
            yield owner, call(name, value) if inspect.isroutine(value) else name


def part_about(name, page):
    """The section that has a class in its heading, or else the row that starts with it."""
    mention = rf"`(\w+\.)*{name}`"
    found = re.search(rf"^#+ [^\n]*{mention}.*?(?=^#|\Z)", page, re.M | re.S)
    found = found or re.search(rf"^\| [^|]*{mention}.*", page, re.M)
    return found[0] if found else ""


@pytest.fixture(scope="module")
def reference():
    return (DOCS / "python-reference.md").read_text()


def test_every_python_name_and_option_is_listed(reference):
    names = [*either.__all__, "__version__"]
    for name in ebro.__all__:
        value = getattr(ebro, name)
        names.append(call(name, value) if inspect.isfunction(value) else name)
    for options in (_write.WriteOptions, _merge.MergeOptions, _streams.FollowOptions):
        names += inspect.get_annotations(options)
    assert absent(names, reference) == []


@pytest.mark.parametrize("kind", CLASSES, ids=lambda it: it.__name__)
def test_every_member_of_a_class_is_listed(reference, kind):
    part = part_about(kind.__name__, reference)
    missing = []
    for owner, member in members(kind):
        is_own = owner is kind and not issubclass(kind, ebro.DeltaError)
        missing += absent([member], part if is_own else reference)
    if "__init__" in vars(kind) and not dataclasses.is_dataclass(kind) and kind not in HANDED_OUT:
        missing += absent([call(kind.__name__, kind)], part)
    assert missing == []


@pytest.mark.parametrize("module", ["ray", "spark"])
def test_every_call_for_a_cluster_is_listed(reference, module):
    """By their source, as they cannot be imported without the cluster's packages."""
    tree = ast.parse((Path(ebro.__file__).parent / f"{module}.py").read_text())
    (public,) = (
        ast.literal_eval(it.value) for it in tree.body if ast.unparse(it).startswith("__all__")
    )
    for node in ast.walk(tree):
        if isinstance(node, ast.arg):
            node.annotation = None
    arguments = {
        it.name: f"({ast.unparse(it.args)})".replace("'", '"')
        for it in tree.body
        if isinstance(it, ast.FunctionDef)
    }
    assert absent([f"{module}.{it}{arguments.get(it, '')}" for it in public], reference) == []


def test_every_header_is_listed():
    headers = [it.name for it in (ROOT / "include/ebro").glob("*.h")]
    assert absent(headers, (DOCS / "cpp.md").read_text()) == []


def test_every_c_function_is_listed():
    functions = re.findall(r"\b(ebro_\w+)\(", (ROOT / "include/ebro/ebro.h").read_text())
    assert functions
    assert absent(functions, (DOCS / "c.md").read_text()) == []


def test_every_command_and_option_is_listed():
    def help_of(*words):
        return subprocess.check_output([shutil.which("ebro") or EBRO, *words, "--help"], text=True)

    page = (DOCS / "cli.md").read_text().replace("`ebro ", "`")
    commands = re.findall(r"^  ([a-z][a-z-]+) ", help_of(), re.M)
    options = re.findall(r"^ +(?:-\w, +)?(--[a-z-]+)", "".join(map(help_of, commands)), re.M)
    assert {"write", "--where"} <= {*commands, *options}
    assert absent({*commands, *options} - {"--help"}, page) == []


def anchors(page):
    """As GitHub makes them of headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda it: it.stem)
def test_the_links_of_a_page_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
