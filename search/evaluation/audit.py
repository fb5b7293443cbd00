"""Logging each use of test data on the model's version and on its MLflow run."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import pandas as pd

from eartune.data_io.errors import EartuneError
from eartune.models.evaluation.results import Evaluation
from eartune.search.deployment.model import Model
from eartune.search.messages.failures import explained
from eartune.search.messages.progress import say
from eartune.search.registry.model_version import Version
from eartune.search.registry.uses import TEST_PART, Use, logged_uses
from eartune.search.tracking.client import open_client, server_uri
from eartune.search.tracking.runs import metric_name

if TYPE_CHECKING:
    from mlflow import MlflowClient


def log_use(model: Model, result: Evaluation, command: str, data: str = TEST_PART) -> None:
    """Add to the version's log. A model from a pulled folder has no version, and so no log.

    A log that cannot be written does not cost the user their result.
    """
    if model.version is None:
        return
    if not (server_uri() or model.home.is_writable):
        say(f"{model.home.path} is read-only, so this use of test data is not logged.")
        return
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    scores = {name: score for name, score in result.scores.items() if math.isfinite(score)}
    use = Use(now, command, data, result.n, result.metric, scores, result.condition_rows())
    try:
        with explained():
            client = open_client(model.home)
            count = _log_on_version(client, model.version, use)
            _log_on_run(client, model, model.version, use, count)
    except (EartuneError, OSError) as error:
        say(f"This use of test data could not be logged in full: {str(error).splitlines()[0]}")


def uses_of(model: Model) -> list[Use]:
    """The version's log as it is now, which may be longer than when the model was loaded."""
    if model.version is None:
        return []
    return _stored_uses(open_client(model.home), model.version)


def _stored_uses(client: "MlflowClient", version: Version) -> list[Use]:
    return logged_uses(client.get_model_version(version.name, str(version.version)).tags)


def _log_on_version(client: "MlflowClient", version: Version, use: Use) -> int:
    """Returns how many uses the version has had, this one included."""
    count = len(_stored_uses(client, version)) + 1
    tags = [use.tag, ("test_uses", str(count))]
    if use.data == TEST_PART and use.score is not None:
        tags.append((f"test_{use.metric}", f"{use.score:.3f}"))
    for key, value in tags:
        client.set_model_version_tag(version.name, str(version.version), key, value)
    return count


def _log_on_run(
    client: "MlflowClient", model: Model, version: Version, use: Use, count: int
) -> None:
    from mlflow.entities import Metric, RunTag

    if client.get_run(version.run_id).info.lifecycle_stage != "active":
        return
    record = model.classifier.record
    # The models of a study's several corpora may share one run.
    suffix = f"_{record.corpus}" if len(record.used_groups) > 1 else ""
    milliseconds = int(datetime.fromisoformat(use.time).timestamp() * 1000)
    metrics = [
        Metric(metric_name(name + suffix), value, milliseconds, count)
        for name, value in [("test_uses", count), *_measurements(use)]
    ]
    client.log_batch(version.run_id, metrics, tags=[RunTag(*use.tag)])
    if use.conditions:
        table = pd.DataFrame(use.conditions).to_csv(index=False)
        client.log_text(version.run_id, table, f"conditions/{use.name}.csv")


def _measurements(use: Use) -> Iterator[tuple[str, float]]:
    """Scores on other examples than the whole test part stay in the tags, apart from these."""
    if use.data != TEST_PART:
        return
    for name, score in use.scores.items():
        yield f"test_{name}", score
    for row in use.conditions:
        if row[use.metric] is not None:
            yield f"test_{use.metric}_{row['condition']}", row[use.metric]
