"""ELAN annotation documents.

pympi-ling cannot resolve a reference tier whose parent is itself a dependent tier, so the XML is
read directly.
"""

from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree

import pandas as pd

from eartune.data_io.errors import InputError
from eartune.data_io.formats.job import Format, Job, with_suffix


class _Annotation(NamedTuple):
    file: str
    tier: str
    start: float | None
    end: float | None
    label: str
    speaker: str
    text: str | None
    """For a reference annotation, the value of the time-aligned one that it hangs on."""


def _read(job: Job, paths: list[Path]) -> pd.DataFrame:
    documents: dict[Path, list[_Annotation]] = {}
    for path in paths:
        try:
            documents[path] = list(_annotations(job, path))
        except InputError:
            raise
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise InputError(f"{path} is not a readable ELAN file: {error!r}") from error
    annotations = [annotation for document in documents.values() for annotation in document]
    rows = pd.DataFrame(annotations, columns=_Annotation._fields)
    aligned_tiers = rows["tier"][rows["text"].isna()]
    chosen = job.choose_tiers(rows["tier"], default=aligned_tiers)
    used = {
        path for path in paths if any(annotation.tier in chosen for annotation in documents[path])
    }
    job.note_unused(paths, used)
    rows = rows[rows["tier"].isin(chosen)]
    untimed = rows["start"].isna() | rows["end"].isna()
    if untimed.any():
        job.notes.append(f"Some annotations have no times of their own: left out {untimed.sum()}.")
    return rows[~untimed].astype({"start": float, "end": float})


def _annotations(job: Job, path: Path) -> Iterator[_Annotation]:
    """Tier by tier, in order of time."""
    document = ElementTree.parse(path).getroot()
    file, origin = _media(job, path, document)
    slots = {
        slot.attrib["TIME_SLOT_ID"]: (int(slot.attrib["TIME_VALUE"]) + origin) / 1000
        for slot in document.iter("TIME_SLOT")
        if "TIME_VALUE" in slot.attrib
    }
    by_id = {
        element.attrib["ANNOTATION_ID"]: (element, tier)
        for tier in document.iter("TIER")
        for element in tier.iterfind("ANNOTATION/*")
    }
    for tier in document.iter("TIER"):
        found = []
        for element in tier.iterfind("ANNOTATION/*"):
            aligned = element
            speaker = tier.get("PARTICIPANT", "")
            passed = set()
            while parent := aligned.get("ANNOTATION_REF"):
                if parent in passed:
                    raise ValueError(f"annotation {parent} refers to itself")
                passed.add(parent)
                aligned, parent_tier = by_id[parent]
                speaker = speaker or parent_tier.get("PARTICIPANT", "")
            start = slots.get(aligned.attrib["TIME_SLOT_REF1"])
            end = slots.get(aligned.attrib["TIME_SLOT_REF2"])
            text = None if aligned is element else _value(aligned)
            name = tier.attrib["TIER_ID"]
            found.append(_Annotation(file, name, start, end, _value(element), speaker, text))
        yield from sorted(found, key=lambda annotation: annotation.start or 0)


def _value(annotation: ElementTree.Element) -> str:
    return annotation.findtext("ANNOTATION_VALUE", "").strip()


def _media(job: Job, path: Path, document: ElementTree.Element) -> tuple[str, int]:
    """The linked recording, audio before video, and the millisecond in it that is time 0."""
    descriptors = sorted(
        document.iter("MEDIA_DESCRIPTOR"),
        key=lambda media: not media.get("MIME_TYPE", "").startswith("audio"),
    )
    links = [
        (unquote(url).removeprefix("file://").removeprefix("file:"), media.get("TIME_ORIGIN", "0"))
        for media in descriptors
        for url in (media.get("RELATIVE_MEDIA_URL"), media.get("MEDIA_URL"))
        if url
    ]
    first, origin = links[0] if links else (path.stem, "0")
    # An address with a host is never opened: its file name alone is looked for.
    local = [link for link in links if "://" not in link[0] and not link[0].startswith("//")]
    expected = PureWindowsPath(first).name
    for name, offset in [*local, (expected, origin), (path.stem, origin)]:
        if job.recordings.find(name, path.parent):
            return job.recordings.locate(name, path.parent), int(offset)
    return job.recordings.locate(expected, path.parent), int(origin)


ELAN = Format(with_suffix("eaf"), _read, has_tiers=True)
