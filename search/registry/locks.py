"""Taking turns at a registered model, since MLflow cannot compare and set an alias in one step."""

import random
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from eartune.search.messages.progress import say
from eartune.search.storage.home import Home
from eartune.search.tracking.client import server_uri

if TYPE_CHECKING:
    from mlflow import MlflowClient

FLAG = "eartune.lock."
# This is about five minutes, which is longer than MLflow's client waits for an absent server.
MOST_LOOKS = 600


@contextmanager
def model_lock(home: Home, client: "MlflowClient", name: str) -> Iterator[None]:
    """Keep other processes, and other hosts, from choosing this model's champion."""
    if server_uri() is None:
        with home.lock("registry"):
            yield
        return
    flag = f"{FLAG}{uuid.uuid4().hex}"
    try:
        _take_turn(client, name, flag)
        yield
    finally:
        client.delete_registered_model_tag(name, flag)


def _take_turn(client: "MlflowClient", name: str, flag: str) -> None:
    """The lock is held by whoever sets a flag among the model's tags and then sees no other.

    A flag that outlasts many looks was left by a killed process.
    """
    looks = Counter[str]()
    while True:
        client.set_registered_model_tag(name, flag, "choosing the champion")
        tags = client.get_registered_model(name).tags
        other_flags = [key for key in tags if key.startswith(FLAG) and key != flag]
        if not other_flags:
            return
        client.delete_registered_model_tag(name, flag)
        looks.update(other_flags)
        for other in other_flags:
            if looks[other] == 10:
                say(f"Another host is choosing the champion of {name}; waiting for it.")
            if looks[other] > MOST_LOOKS:
                client.delete_registered_model_tag(name, other)
        time.sleep(random.SystemRandom().uniform(0, 1))
