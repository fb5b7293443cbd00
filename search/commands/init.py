"""A first study file for a manifest, or for a folder of audio."""

import json
import os
import re
from pathlib import Path

from jinja2 import Environment, PackageLoader

from eartune.data_io.corpora.labels import align_classes
from eartune.data_io.corpora.sources import CorpusSource, read_corpus
from eartune.data_io.errors import InputError
from eartune.data_io.files import atomic
from eartune.features.encoders.embeddings import Embeddings
from eartune.search.study.settings import Study

GENERIC_STEMS = {"manifest", "labels", "metadata", "data", "train", "all", "list"}


def init(
    source: str | Path,
    *,
    task: str = "label",
    corpus: str | None = None,
    output: str | Path = "study.yaml",
    embeddings: bool = True,
) -> Path:
    """Write a commented study that is ready to run. A folder is imported beside it first.

    It uses Whisper's `embeddings` if that extra is installed, which downloads the model.
    """
    source, output = Path(source).expanduser().absolute(), Path(output).expanduser().absolute()
    if output.exists():
        raise InputError(f"{output} already exists: name another file with --output")
    named = source.parent if source.stem.casefold() in GENERIC_STEMS else source
    corpus = corpus or re.sub(r"[^\w-]+", "-", named.stem).strip("-") or "corpus"
    Study(task=task, corpora={corpus: {"manifest": source}})
    if source.is_dir():
        source = _manifest_of(source, output.with_name(f"{corpus}.csv"))
    (read,) = align_classes([read_corpus(corpus, CorpusSource(manifest=source))])
    templates = Environment(
        loader=PackageLoader("eartune.search.commands", "."),
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters["quoted"] = lambda value: json.dumps(value, ensure_ascii=False)
    near = source.is_relative_to(output.parent.parent) and len(output.parents) > 2
    text = templates.get_template("study.yaml.jinja").render(
        task=task,
        corpus=corpus,
        manifest=Path(os.path.relpath(source, output.parent) if near else source).as_posix(),
        classes=read.classes,
        speakers=sorted(set(read.examples["group"]) - {""}),
        embeddings=embeddings and not Embeddings.missing_modules(),
        has_audio=bool(read.examples["clips"].iloc[0]),
    )
    with atomic(output) as temporary:
        temporary.write_text(text, "utf-8")
    return output


def _manifest_of(folder: Path, output: Path) -> Path:
    from eartune.data_io.formats import import_corpus

    if (own := folder / "manifest.csv").exists():
        return own
    return import_corpus(folder, output).path
