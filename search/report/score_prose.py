"""A model's scores in the words of a methods section, with the method of their intervals."""

from eartune.models.classifier import Classifier
from eartune.models.evaluation.classes import ClassEvaluation
from eartune.models.evaluation.regression import RegressionEvaluation
from eartune.models.evaluation.results import Evaluation
from eartune.search.report import references
from eartune.search.report.prose import Sentences, Text, counted, score_text

_SPELLED: dict[str, Text] = {
    "uar": ["unweighted average recall (UAR)"],
    "macro_f1": ["the mean of the classes' F1 scores (macro-F1)"],
    "auc": ["the area under the ROC curve (AUC)"],
    "ccc": ["the concordance correlation coefficient", references.CONCORDANCE, ", or CCC,"],
    "pearson": ["Pearson's correlation (r)"],
    "spearman": ["Spearman's rank correlation (rho)"],
    "mae": ["the mean absolute error (MAE)"],
    "rmse": ["the root mean squared error (RMSE)"],
}


def spelled_metric(metric: str, kind: str, outputs: int) -> Text:
    """The metric's full name, for a model with this many classes, labels or targets."""
    name = _SPELLED.get(metric, [metric])
    if kind == "multilabel" and metric == "macro_f1":
        return ["the mean of the labels' F1 scores (macro-F1)"]
    if kind == "multilabel":
        return ["the mean over the labels of ", *name]
    if kind == "regression" and outputs > 1:
        return ["the mean over the targets of ", *name]
    if metric == "auc" and outputs > 2:
        return ["the mean over the classes, each against the rest, of ", *name]
    return name


def score_sentences(classifier: Classifier, test: Evaluation | None, *, is_auto: bool) -> Sentences:
    """The dev score with its caveat, and the test score if there is one."""
    record = classifier.record
    metric = classifier.task.metrics[record.metric].title
    dev = f"{'Before it was trained again, its' if record.refit else 'Its'} dev {metric}"
    if is_auto and record.partners:
        yield (
            f"{dev} was {record.dev:.3f}. For that figure, each share of the dev data was scored "
            "by an ensemble that was chosen on the rest. It may still be optimistic, as the dev "
            "scores steered the search."
        )
    else:
        yield f"{dev} was {record.dev:.3f}, which is optimistic, as the search chose by it."
    if not record.examples["test"]:
        yield "There was no test part."
        return
    yield "The test part was used for neither training nor selection."
    if test is None:
        yield "It is not scored here."
        return
    score = f"On {counted(test.n, f'test {test.noun}')}, the model's {metric} was"
    if test.score_ci is None:
        yield f"{score} {score_text(test.score)}."
        yield f"With {test.why_no_interval}, no confidence interval can be given."
    else:
        yield f"{score} {_with_interval(test, test.metric, '95% confidence interval ')}."
    yield from _further_scores(test)
    if test.score_ci is not None:
        yield _interval_method(test)


def _with_interval(result: Evaluation, metric: str, prefix: str = "") -> str:
    score = score_text(result.scores[metric])
    limits = result.interval(metric)
    return f"{score} ({prefix}{limits[0]:.3f} to {limits[1]:.3f})" if limits else score


def _further_scores(result: Evaluation) -> Sentences:
    if isinstance(result, RegressionEvaluation):
        yield (
            f"Its MAE was {_with_interval(result, 'mae')} and its RMSE "
            f"{_with_interval(result, 'rmse')}, against {result.baseline['mae']:.3f} and "
            f"{result.baseline['rmse']:.3f} for always predicting the training mean."
        )
        yield f"Of the true values, {result.coverage:.1%} lay in their 90% interval."
    elif isinstance(result, ClassEvaluation) and result.curve is not None:
        yield (
            f"With {result.positive} as the positive class, its sensitivity was "
            f"{_with_interval(result, 'sensitivity')} and its specificity "
            f"{_with_interval(result, 'specificity')}."
        )


def _interval_method(result: Evaluation) -> Text:
    unit = result.corpus.unit if result.speakers else result.noun
    if isinstance(result, RegressionEvaluation):
        return [
            f"The confidence intervals come from a jackknife that leaves out one {unit} at a time, "
            "on Fisher's z scale for correlations and on the logarithmic scale for errors. They "
            f"use Student's t, widened by the factor 1 + 3/G for G {unit}s."
        ]
    method: Text = [
        "The confidence intervals are Agresti–Coull intervals",
        references.AGRESTI_COULL,
    ]
    if result.speakers is None:
        method.append(f", which take the {result.noun}s as independent")
    else:
        method += [
            f" for the effective number of {result.noun}s",
            references.EFFECTIVE_SIZE,
            f", which follows from a cluster-robust variance with the {unit} as the unit",
            references.CLUSTER_VARIANCE,
        ]
    method.append(".")
    if result.metric == "auc":
        method += [" The AUC's variance comes from its placement values", references.DELONG, "."]
    if result.metric == "auc" or (result.metric, result.task.kind) == ("uar", "multilabel"):
        method.append(
            f" The {result.metric_title}'s interval is widened by the factor 1 + 3/G for G "
            f"{unit}s, and extended to hold the interval on the logit scale."
        )
    return method
