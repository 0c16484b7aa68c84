"""The part of GitHub's expression language that the documented workflows use."""

import json
import re

TOKEN = re.compile(r"'[^']*'|[A-Za-z_][\w.*-]*\(?|&&|\|\||[!=]=|[!(),]|\S")
OPERATORS = {"&&": "and", "||": "or", "!": "not", "==": "==", "!=": "!=", "(": "(", ")": ")", ",": ","}


def look_up(value, path):
    if not path:
        return value
    if path[0] == "*":
        return [look_up(item, path[1:]) for item in value.values()]
    return look_up(value.get(path[0], ""), path[1:]) if isinstance(value, dict) else ""


def evaluate(expression, context):
    def translate(token):
        if token.startswith("'"):
            return repr(token[1:-1])
        if token[0].isalpha():
            return token if token.endswith("(") else repr(look_up(context, token.split(".")))
        return OPERATORS[token]

    functions = {
        "cancelled": lambda: False,
        "failure": lambda: context["failed"],
        "contains": lambda items, item: item in items,
        "startsWith": lambda text, start: text.startswith(start),
        "fromJSON": json.loads,
    }
    return eval(" ".join(map(translate, TOKEN.findall(expression))), {"__builtins__": functions})


def text(value):
    return json.dumps(value) if isinstance(value, bool) else str(value)


def expand(template, context):
    return re.sub(r"\$\{\{(.*?)\}\}", lambda found: text(evaluate(found[1], context)), text(template))


def expand_all(table, context):
    return {name: expand(value, context) for name, value in (table or {}).items()}


def bare(expression):
    return expression.removeprefix("${{").removesuffix("}}")


def is_due(item, context, is_sound):
    """An `if` with no status function also needs everything before it to have succeeded."""
    condition = bare(item.get("if", "'yes'"))
    return (is_sound or "cancelled()" in condition) and bool(evaluate(condition, context))
