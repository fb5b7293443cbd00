"""Whether the groups of a study of people are matched in age, sex and the like.

A difference that is too small to give the label away may still be what a model hears, so reviewers
ask for these tests.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd
import scipy

from eartune.data_io.checks.shortcuts import column_properties
from eartune.data_io.corpus import Corpus

SIGNIFICANCE = 0.05
_FEWEST_PEOPLE = 5
_MOST_CATEGORIES = 12


@dataclass(frozen=True)
class Difference:
    """A column in which the classes differ."""

    column: str
    p_value: float
    means: dict[str, float]
    """Each class's mean, if the column holds numbers."""
    among: str = ""
    """The subgroup that was tested, such as "sex M". It is empty for everyone."""


def group_differences(corpus: Corpus, people: pd.Series) -> list[Difference]:
    """The significant differences between classes, in the columns that describe the `people`.

    Numbers are compared by analysis of variance, among all and within each value of a two-valued
    column. Categories are compared by a chi-squared test. Each person counts once.
    """
    firsts = ~people.duplicated()
    classes = corpus.examples["label"][firsts]
    numbers = {}
    categories = {}
    for column in column_properties(corpus):
        if pd.Series(column.codes).groupby(people).nunique().max() > 1:
            continue
        size = column.codes.max() + 1
        if column.numbers is not None and size > 2:
            numbers[column.name] = column.numbers[firsts]
        elif size <= _MOST_CATEGORIES:
            categories[column.name] = corpus.columns[column.name][firsts].str.upper()

    differences = []
    for name, values in categories.items():
        test = scipy.stats.chi2_contingency(pd.crosstab(values, classes))
        differences.append(Difference(name, float(test.pvalue), {}))
    for name, values in numbers.items():
        differences += _in_means(name, values, classes, "")
        for other, cells in categories.items():
            for value in cells.unique() if cells.nunique() == 2 else ():
                differences += _in_means(name, values[cells == value], classes, f"{other} {value}")
    return [difference for difference in differences if difference.p_value < SIGNIFICANCE]


def _in_means(name: str, values: pd.Series, classes: pd.Series, among: str) -> Iterator[Difference]:
    by_class = values.dropna().groupby(classes)
    if by_class.ngroups > 1 and by_class.size().min() >= _FEWEST_PEOPLE and by_class.var().any():
        test = scipy.stats.f_oneway(*(of_class for _, of_class in by_class))
        yield Difference(name, float(test.pvalue), by_class.mean().to_dict(), among)
