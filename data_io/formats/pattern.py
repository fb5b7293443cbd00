"""Labels and speakers that are spelt out in file names, as in `{speaker}_{label}_*.wav`."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from eartune.data_io.audio.signals import is_audio
from eartune.data_io.errors import InputError, some
from eartune.data_io.formats.job import Format, Job

_FIELD = re.compile(r"\{([^\W\d]\w*)(?::([1-9][0-9]?))?\}")
_SUFFIX = r"\.[a-z][a-z0-9]{1,7}"


def compile_pattern(pattern: str) -> re.Pattern[str]:
    """An expression for the end of a path, in any letter case; the suffix may be left out.

    `{name}` is a field, which never holds the punctuation that stands next to it; `{name:2}` is a
    field of two characters; `*` is any text and `?` any one character.

    >>> compile_pattern("{speaker:2}???{label:1}*").search("wav/03a01Fa.wav").groupdict()
    {'speaker': '03', 'label': 'F'}
    """
    tokens = re.findall(r"\{[^{}]*\}|.", re.sub(r"\*+", "*", pattern.strip().replace("\\", "/")))
    parts, names = [], set()
    for at, token in enumerate(tokens):
        if field := _FIELD.fullmatch(token):
            name, width = field[1].lower(), field[2]
            if name in ("file", "name", "start", "end"):
                raise InputError(f"the pattern's field {token} needs another name")
            beside = "".join(t for t in tokens[max(at - 1, 0) : at + 2] if t in "_-. ,")
            text = f"[^/]{{{width}}}" if width else f"[^/{re.escape(beside)}]+?"
            parts.append(f"(?P={name})" if name in names else f"(?P<{name}>{text})")
            names.add(name)
        elif "{" in token or "}" in token:
            raise InputError(f"the pattern has {token} where a field such as {{label}} belongs")
        else:
            parts.append({"*": "[^/]*?", "?": "[^/]"}.get(token) or re.escape(token))
    if not names:
        raise InputError("the pattern has no field; an example is {speaker}_{label}_*.wav")
    return re.compile(f"(?:^|/){''.join(parts)}(?:{_SUFFIX})?$", re.IGNORECASE)


def with_fields(job: Job, rows: pd.DataFrame, names: Iterable[str], pattern: str) -> pd.DataFrame:
    """The rows whose names fit the pattern, with a column for each of its fields."""
    expression = compile_pattern(pattern)
    names = [name.replace("\\", "/") for name in names]
    matches = [expression.search(name) for name in names]
    misfits = [name for name, match in zip(names, matches, strict=True) if not match]
    shown = some([Path(name).name for name in dict.fromkeys(misfits)])
    if len(misfits) == len(names):
        raise InputError(f"no name fits the pattern {pattern}; the names are {shown or 'empty'}")
    if misfits:
        job.notes.append(f"Left out what does not fit the pattern: {shown}.")
    fields = {name: [m[name] for m in matches if m] for name in expression.groupindex}
    return rows[[bool(match) for match in matches]].assign(**fields)


def audio_files(job: Job) -> list[Path]:
    return list(filter(is_audio, job.files))


def _read(job: Job, paths: list[Path]) -> pd.DataFrame:
    """Just the files: the importer applies the pattern, as it does to every format."""
    if not job.pattern:
        raise InputError("this format needs --pattern, such as '{speaker}_{label}_*.wav'")
    return pd.DataFrame({"file": map(str, paths), "split": map(job.split_of, paths)})


PATTERN = Format(lambda job: audio_files(job) if job.pattern else [], _read)
