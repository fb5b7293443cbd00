"""The base of the built-in networks, which Keras trains and ONNX Runtime runs."""

from abc import abstractmethod

from eartune.data_io.corpus import Floats
from eartune.features.graphs.graph import Graph
from eartune.features.graphs.runtime import new_session
from eartune.models.family import Weights
from eartune.models.networks.builder import Builder, Tensor
from eartune.models.networks.family import Forward, Layout, NetworkFamily, TrainedNetwork
from eartune.models.networks.onnx_builder import OnnxBuilder

# An ensemble has a session for each member, and each session would start a thread for each core.
LEAST_BYTES_FOR_THREADS = 8 << 20


class PortableFamily(NetworkFamily):
    """A family whose layers are written once, in terms of a `Builder`."""

    def front(self, layers: Builder, inputs: Tensor, layout: Layout) -> Tensor:
        """The layers of `before_mixup`."""
        return inputs

    @abstractmethod
    def head(self, layers: Builder, inputs: Tensor, filled: Tensor, layout: Layout) -> Tensor:
        """The layers of `logits`."""

    def before_mixup(self, inputs: Tensor, layout: Layout) -> Tensor:
        return self.front(_keras_builder(), inputs, layout)

    def logits(self, inputs: Tensor, filled: Tensor, layout: Layout) -> Tensor:
        return self.head(_keras_builder(), inputs, filled, layout)

    @classmethod
    def needs_keras(cls) -> bool:
        """A user's subclass may have replaced the layers by others of Keras."""
        return (cls.before_mixup, cls.logits) != (
            PortableFamily.before_mixup,
            PortableFamily.logits,
        )

    def add_logits(self, graph: Graph, windows: str, filled: str, network: TrainedNetwork) -> str:
        """Add a trained network to a graph, and return its raw outputs for these windows."""
        layers = OnnxBuilder(graph, network.weights)
        inputs = self.front(layers, windows, network.layout)
        return self.head(layers, inputs, filled, network.layout)

    def forward(self, network: TrainedNetwork) -> Forward:
        if self.needs_keras():
            return super().forward(network)
        large_weights: Weights = {}
        graph = Graph(fed=large_weights)
        shape = ["frames" if length is None else length for length in network.layout.shape]
        graph.input("windows", ["windows", *shape])
        graph.input("filled", ["windows"])
        logits = self.add_logits(graph, "windows", "filled", network)
        graph.output("logits", logits, ["windows", network.layout.classes])
        size = sum(array.nbytes for array in large_weights.values())
        session = new_session(graph.model(), threads=1 if size < LEAST_BYTES_FOR_THREADS else None)

        def run(windows: Floats, filled: Floats) -> Floats:
            return session.run(None, {"windows": windows, "filled": filled, **large_weights})[0]

        return run


def _keras_builder() -> Builder:
    from eartune.models.networks.keras_builder import KerasBuilder

    return KerasBuilder()
