"""Checks, at each call, the shapes and dtypes that jaxtyping's annotations state. mypy checks the other types.

jaxtyping's own import hook would wrap every function, and compile again each library that mirnet_core imports.
"""

import inspect
import sys
from importlib.machinery import PathFinder, SourceFileLoader
from typing import get_args

from beartype import beartype
from jaxtyping import AbstractArray, jaxtyped


def install():
    assert "mirnet_core" not in sys.modules
    sys.meta_path.insert(0, Finder)


class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if spec := name.startswith("mirnet_core.") and PathFinder.find_spec(name, path):
            spec.loader = Loader(name, spec.origin) if spec.origin else spec.loader
        return spec or None


class Loader(SourceFileLoader):
    def exec_module(self, module):
        super().exec_module(module)
        check_members(module, module.__name__)


def check_members(owner, module):
    """Wrap the functions and methods that `module` defines, if they state a shape."""
    for name, member in list(vars(owner).items()):
        function = member.fget if isinstance(member, property) else getattr(member, "__func__", member)
        if not (inspect.isclass(function) or inspect.isfunction(function)) or function.__module__ != module:
            continue
        if inspect.isclass(member):
            if inspect.ismodule(owner):
                check_members(member, module)
        elif has_shape(list(function.__annotations__.values())) and not hasattr(function, "__wrapped__"):
            setattr(owner, name, jaxtyped(member, typechecker=check_arrays))


def check_arrays(function):
    function.__annotations__ = {name: kind for name, kind in function.__annotations__.items() if has_shape(kind)}
    return beartype(function)


def has_shape(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, AbstractArray):
        return True
    return any(map(has_shape, annotation if isinstance(annotation, list) else get_args(annotation)))
