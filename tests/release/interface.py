"""What users can type and call, read in the same way from the release and from the present code."""

import dataclasses
import inspect
from enum import EnumType

import typer.main

import mirnet_core
from mirnet_core.cli.main import app


def commands():
    """For each command, its arguments in order and its options by flag."""
    found = {}
    for name, command in typer.main.get_command(app).commands.items():
        arguments = [each for each in command.params if each.param_type_name == "argument"]
        options = [each for each in command.params if each not in arguments]
        found[name] = {
            "arguments": [parameter(each) for each in arguments],
            "options": {flag: parameter(each) for each in options for flag in each.opts},
        }
    return found


def parameter(each):
    kind = each.type_descriptor.annotation
    return {
        "required": each.required,
        "default": None if each.default is None else str(each.default),
        "values": 0 if getattr(each, "is_flag", False) else each.nargs,
        "choices": [choice.value for choice in kind] if isinstance(kind, EnumType) else [],
    }


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    return [str(each.replace(annotation=each.empty)) + f" ({each.kind.description})" for each in parameters]


def exports():
    predictor = mirnet_core.Predictor
    members = {name: getattr(predictor, name) for name in dir(predictor) if not name.startswith("_")}
    methods = {name: member for name, member in members.items() if callable(member)}
    return {
        "names": mirnet_core.__all__,
        "methods": {name: signature(method) for name, method in (methods | {"__init__": predictor}).items()},
        "properties": sorted(members.keys() - methods.keys()),
        "fields": [field.name for field in dataclasses.fields(mirnet_core.Prediction)],
    }


def flattened(values, prefix=""):
    for key, value in values.items():
        yield from flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]
