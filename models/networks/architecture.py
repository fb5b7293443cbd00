"""What the training loop needs to know of a network: its layers, and what they depend on."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np

from eartune.features.inputs import Inputs
from eartune.features.parameters import Parameter, Params
from eartune.models.networks.parameters import TRAINING_PARAMETERS, WINDOW_PARAMETERS


class Layout(NamedTuple):
    """All that a network's layers may depend on. Trials that share it share a compiled step."""

    shape: tuple[int | None, ...]
    """The shape of one window, in which None stands for time."""
    classes: int
    """The number of outputs."""
    words: int
    """The number of word numbers, where the inputs are tokens."""
    settings: tuple[tuple[str, Any], ...]
    groups: int = 1
    """The number of encoder layers that stand side by side in each frame."""

    @property
    def params(self) -> dict[str, Any]:
        """The family's own parameters. Those of training are withheld, so none is compiled in."""
        return dict(self.settings)


class Architecture(ABC):
    """The layers of a network, written with Keras's functional interface."""

    parameters: ClassVar[Mapping[str, Parameter]]

    @abstractmethod
    def logits(self, inputs: Any, filled: Any, layout: Layout) -> Any:
        """Apply the layers that come after mixup.

        Args:
            inputs: A batch of mixed windows, as a Keras tensor.
            filled: The share of each window that holds speech. The rest of it is padding.
            layout: The shapes and parameters on which the layers may depend.

        Returns:
            A Keras tensor with `layout.classes` raw outputs for each window.
        """

    def before_mixup(self, inputs: Any, layout: Layout) -> Any:
        """Apply to `inputs` the layers of this `layout` that see only real examples.

        Mixup then mixes what they return.
        """
        return inputs

    def frames_to_a_step(self, params: Params) -> int:
        """How many frames make one step with these `params`. Windows hold whole steps."""
        return 1

    def resolve(self, params: Params, inputs: Inputs) -> Params:
        """The `params`, with any value that depends on these `inputs` worked out."""
        return params

    def layout(self, inputs: Inputs, params: Params, classes: int) -> Layout:
        """The layout of the network that reads these inputs and has this many outputs."""
        of_layers = self.parameters.keys() - TRAINING_PARAMETERS.keys() - WINDOW_PARAMETERS.keys()
        # A parameter that is drawn for each layer has a number after its name, as in `width_2`.
        settings = sorted(
            (name, value)
            for name, value in params.items()
            if name in of_layers or name.rpartition("_")[0] in of_layers
        )
        words = getattr(inputs, "words", 0)
        return Layout(inputs.shape, classes, words, tuple(settings), count_groups(inputs))


def count_groups(inputs: Inputs) -> int:
    """The number of encoder layers in each frame, which is one for any other inputs.

    Groups of columns count as layers if they are equally wide and stand one after another.
    """
    groups = getattr(inputs, "groups", ())
    if not inputs.rate or len({len(columns) for columns in groups}) != 1:
        return 1
    columns = np.concatenate(groups)
    return len(groups) if np.array_equal(columns, np.arange(len(columns))) else 1
