"""What Ruby and Rails make on first use. It can leak all the same, so this is evidence and no veto."""

import re

from heapgraph.diagnosis.growth.detection import Growth
from heapgraph.diagnosis.growth.observations import PathHistory

# Each pattern is looked for in a growth's owner path and in its holder's.
# A pattern that ends in an arrow matches only the objects below that step.
_LAZY = {
    "attribute methods, which Rails defines on first use": r"Generated(Attribute|Association|Relation)Methods",
    "templates, which are compiled on first use": (
        r"ActionView::(Base subclass|CompiledTemplates|LookupContext::DetailsKey|\w*Resolver(::Cache| [→@]))"
        r"|Tilt::(CompiledTemplates|TOPOBJECT)"
    ),
    "caches inside compiled code, which Ruby fills on first use": r"\(code\) →",
}


def lazy_name(growth: Growth) -> str | None:
    if growth.grows_by == "size" and _is_class(growth.entry):
        return "the tables of a class, which Ruby fills as its methods are first called"
    paths = f"{growth.entry.path}\n{growth.holders[0].path}"
    return next((name for name, pattern in _LAZY.items() if re.search(pattern, paths)), None)


def _is_class(path: PathHistory) -> bool:
    is_named = path.owner_key is None and path.start == "constant"
    return is_named or path.class_name in ("Class", "Module", "(singleton class)", "(included module)")
