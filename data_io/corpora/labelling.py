"""What is true of each row of a table, for every kind of target, with or without raters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from eartune.data_io.corpora.labels import label_notes, map_labels, mistyped_names, placeholders
from eartune.data_io.corpora.targets import (
    label_columns,
    marks_as_text,
    numbers_as_text,
    read_lists,
    read_marks,
    read_numbers,
)
from eartune.data_io.corpus import Indices, Kind, ratings_of
from eartune.data_io.errors import raise_problems, some
from eartune.data_io.tables.cells import Mask
from eartune.data_io.tables.spelling import canonical, respell
from eartune.data_io.tables.table import Table


@dataclass(frozen=True)
class Labels:
    """A corpus's `label` column, `targets` and `ratings`, by the positions of a table's rows."""

    text: pd.Series
    targets: pd.DataFrame
    ratings: pd.DataFrame | None = None

    @classmethod
    def of_classes(cls, names: Sequence[str] | pd.Series) -> Self:
        text = pd.Series(names, dtype="str").reset_index(drop=True)
        return cls(text, pd.DataFrame(index=text.index))

    def take(self, rows: Indices) -> Self:
        return replace(
            self,
            text=self.text.iloc[rows].reset_index(drop=True),
            targets=self.targets.iloc[rows].reset_index(drop=True),
            ratings=None if self.ratings is None else ratings_of(self.ratings, rows),
        )


@dataclass(frozen=True)
class LabelReader:
    """How one study reads labels. Problems and notes go into the table that is read."""

    kind: Kind
    headers: Sequence[str]
    """The columns that hold the labels, if the study names them."""
    mapping: Mapping[str, str]
    classes: Sequence[str] | None = None
    known_classes: Sequence[str] = ()

    def from_table(self, table: Table, is_test: Mask) -> Labels:
        """The labels that stand in the corpus's own table."""
        if self.kind != "classification":
            return self._of_targets(self._read_targets(table, is_test))
        classes = self._read_classes(table, is_test)
        is_empty = (table.cells["label"] == "") & ~is_test
        table.problems.extend((row, "label is empty") for row in table.cells.index[is_empty])
        return Labels.of_classes(classes)

    def from_ratings(self, table: Table, ratings: Table, examples: Indices) -> Labels:
        """The raters' mean or majority for each row of `table`, whose positions `examples` has."""
        nowhere = np.zeros(len(examples), bool)
        about = pd.DataFrame({"example": examples, "rater": ratings.cells["rater"].array})
        scales = respell(ratings.column("scale"))
        if scales.nunique() > 1 and (self.kind != "regression" or len(self.headers) > 1):
            column = ratings.headers["scale"]
            problem = (
                f"it has several values of {column} ({some(sorted(scales.unique()), 6)}); choose "
                f"under `ratings` with `where: {{{column}: {scales.max()}}}`"
            )
            raise_problems(ratings.path, [(None, problem)])
        if self.kind == "classification":
            classes = self._read_classes(ratings, nowhere)
            votes = about.assign(target=ratings.headers["label"], value=classes.array)
            return self._of_votes(table, votes[votes["value"] != ""])

        values = self._read_targets(ratings, nowhere)
        if self.kind == "regression" and values.shape[1] == 1 and (scales != "").any():
            ratings.problems.extend((row, "scale is empty") for row in scales.index[scales == ""])
            names = map_labels(scales, self.mapping)
            ratings.notes += label_notes(scales, names)
            values = _by_scale(values.iloc[:, 0], names)
        values = values.set_axis(pd.MultiIndex.from_frame(about))
        by_rater = values.groupby(["example", "rater"])
        # A rater who heard a clip twice counts once, and may name its labels in a row for each.
        values = by_rater.mean() if self.kind == "regression" else by_rater.max()
        targets = values.groupby("example").mean().reindex(range(len(table.cells)))
        if self.kind == "multilabel":
            targets = (targets >= 0.5).astype("float32").where(targets.notna())
        long = values.rename_axis(columns="target").stack().dropna().reset_index(name="value")
        return replace(self._of_targets(targets), ratings=long)

    def select(self, table: Table, labels: Labels, is_test: Mask) -> Labels:
        """Drop the rows of other classes, and the unlabelled ones outside the test part."""
        is_labelled = (labels.text != "").to_numpy()
        is_wanted = is_labelled
        reason = "no row has a label"
        if self.kind == "classification" and self.classes is not None:
            is_wanted = labels.text.isin(self.classes).to_numpy()
            found = some(sorted(labels.text[is_labelled].unique()), 30)
            reason = (
                f"none of its labels ({found}) is among the classes ({', '.join(self.classes)})"
            )
        if not is_wanted.any():
            raise_problems(table.path, [*table.problems, (None, reason)])
        if (is_left_out := ~is_labelled & ~is_test).any():
            table.notes.append(self._note_on_unlabelled(table, labels, is_left_out))
        keep = is_wanted | (is_test & ~is_labelled)
        if not keep.all():
            table.cells = table.cells[keep]
            labels = labels.take(np.flatnonzero(keep))
        if self.kind == "classification" and labels.ratings is not None:
            return replace(labels, targets=_shares(labels.text, labels.ratings))
        return labels

    @property
    def _spellings(self) -> Sequence[str]:
        return self.classes or self.known_classes

    def _read_classes(self, table: Table, is_test: Mask) -> pd.Series:
        """Each row's class in the task's spelling, which is empty where it is not known."""
        if len(self.headers) > 1:
            problem = (
                "several columns of labels need `kind: regression` for numbers, or "
                "`kind: multilabel` for columns of 0 and 1"
            )
            raise_problems(table.path, [("columns", problem)])
        named = [*self.mapping, *self.mapping.values(), *self._spellings]
        typed = table.cells["label"]
        labels = map_labels(typed, self.mapping, self._spellings)
        table.problems += mistyped_names(typed, labels, self.mapping, self.classes or ())
        unknown = placeholders(labels, pd.Series(is_test, labels.index), named)
        labels = labels.mask(labels.isin(unknown), "")
        is_used = labels != "" if self.classes is None else labels.isin(self.classes)
        table.notes += label_notes(typed[is_used], labels[is_used], named)
        return labels

    def _read_targets(self, table: Table, is_test: Mask) -> pd.DataFrame:
        columns = label_columns(table, self.headers)
        if self.kind == "regression":
            return read_numbers(table, columns, self.mapping)
        if len(columns) > 1:
            marks = read_marks(table, columns, self.mapping, is_test)
        else:
            marks = read_lists(table, self.mapping, is_test, self._spellings)
        if self.classes is None:
            return marks
        spellings = {canonical(name): name for name in self.classes}
        is_known = marks.notna().any(axis=1).to_numpy()
        marks = marks.rename(
            columns=lambda name: name if name in self.classes else spellings.get(canonical(name))
        )
        marks = marks.loc[:, marks.columns.notna()].reindex(columns=self.classes, fill_value=0)
        marks.loc[~is_known] = np.nan
        return marks

    def _of_targets(self, targets: pd.DataFrame) -> Labels:
        targets = targets.reset_index(drop=True).rename_axis(columns=None).astype("float32")
        as_text = numbers_as_text if self.kind == "regression" else marks_as_text
        return Labels(as_text(targets), targets)

    def _of_votes(self, table: Table, votes: pd.DataFrame) -> Labels:
        """The class with most votes. A tie goes to the table's own label, or else by lot."""
        counts = votes.groupby(["example", "value"]).size().reset_index(name="votes")
        column = table.find(self.headers[0]) if self.headers else None
        given = map_labels(table.column(column or "label"), self.mapping).map(canonical).to_numpy()
        counts["is_given"] = counts["value"].map(canonical) == given[counts["example"]]
        counts["lot"] = _lots(table, counts)
        winners = (
            counts.sort_values(["votes", "is_given", "lot"]).groupby("example")["value"].last()
        )
        classes = winners.reindex(range(len(table.cells)), fill_value="")
        return replace(Labels.of_classes(classes), ratings=votes.reset_index(drop=True))

    def _note_on_unlabelled(self, table: Table, labels: Labels, is_left_out: Mask) -> str:
        left_out = table.cells[is_left_out]
        if labels.ratings is not None:
            examples = f" ({some(left_out['file'].tolist())})" if "file" in left_out else ""
            return f"Left out {len(left_out)} rows that have no rating{examples}."
        shown = some([repr(cell) if cell else "empty" for cell in left_out["label"].unique()])
        note = f"Left out {len(left_out)} unlabelled rows, whose label is {shown}."
        if self.kind == "classification":
            note += " If that is a class, list it with the others under `classes`."
        return note


def _by_scale(values: pd.Series, scales: pd.Series) -> pd.DataFrame:
    """A column for each scale, in which the ratings on the other scales are missing."""
    return pd.DataFrame({name: values.where(scales == name) for name in sorted(scales.unique())})


def _lots(table: Table, counts: pd.DataFrame) -> np.ndarray:
    """A number for each clip and class that looks random, but is the same for any order of rows."""
    files = table.column("file").str.replace(r".*[/\\]", "", regex=True).to_numpy(object)
    return pd.util.hash_array(files[counts["example"]] + counts["value"].to_numpy(object))


def _shares(classes: pd.Series, votes: pd.DataFrame) -> pd.DataFrame:
    """Each class's share of an example's votes. A class that wins nowhere is not counted."""
    names = sorted(set(classes) - {""})
    counts = votes.groupby(["example", "value"]).size().unstack(fill_value=0)
    counts = counts.reindex(index=classes.index, columns=names).rename_axis(columns=None)
    return counts.div(counts.sum(axis=1), axis=0).astype("float32")
