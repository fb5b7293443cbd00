"""Patterns for what is spelt out in file names, as in `{speaker}_{label}_*.wav`."""

import re

from eartune.data_io.errors import InputError

_FIELD = re.compile(r"\{([^\W\d]\w*)(?::([1-9][0-9]?|word))?\}")
_WILDCARDS = {"*": "[^/]*?", "?": "[^/]"}
_PUNCTUATION = frozenset("_-. ,")
_RESERVED_FIELDS = ("file", "name", "start", "end")
_SUFFIX = r"\.[a-z][a-z0-9]{1,7}"


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """An expression for the end of a path, in any letter case; the suffix may be left out.

    `{name}` is a field, which never holds the punctuation that stands next to it; `{name:2}` is a
    field of two characters; `{name:word}` is a whole run of letters and digits; `*` is any text and
    `?` any one character.

    >>> compile_pattern("{speaker:2}???{label:1}*").search("wav/03a01Fa.wav").groupdict()
    {'speaker': '03', 'label': 'F'}
    """
    tidy_pattern = re.sub(r"\*+", "*", pattern.strip().replace("\\", "/"))
    tokens = re.findall(r"\{[^{}]*\}|.", tidy_pattern)
    pieces = []
    names = set()
    for position, token in enumerate(tokens):
        if field := _FIELD.fullmatch(token):
            name = field[1].lower()
            if name in _RESERVED_FIELDS:
                raise InputError(f"the pattern's field {token} needs another name")
            neighbours = tokens[max(position - 1, 0) : position + 2]
            text = _field_text(field[2], neighbours)
            pieces.append(f"(?P={name})" if name in names else f"(?P<{name}>{text})")
            names.add(name)
        elif "{" in token or "}" in token:
            raise InputError(f"the pattern has {token} where a field such as {{label}} belongs")
        else:
            pieces.append(_WILDCARDS.get(token) or re.escape(token))
    if not names:
        raise InputError("the pattern has no field; an example is {speaker}_{label}_*.wav")
    return re.compile(f"(?:^|/){''.join(pieces)}(?:{_SUFFIX})?$", re.IGNORECASE)


def _field_text(width: str | None, neighbours: list[str]) -> str:
    if width == "word":
        return r"[^\W_]+(?![^\W_])"
    if width:
        return f"[^/]{{{width}}}"
    punctuation = "".join(token for token in neighbours if token in _PUNCTUATION)
    return f"[^/{re.escape(punctuation)}]+?"
