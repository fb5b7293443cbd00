"""An encoder whose ONNX graph Eartune builds from a checkpoint's weights."""

from abc import abstractmethod
from pathlib import Path
from typing import ClassVar

import numpy as np

from eartune.features.cache import made_once
from eartune.features.encoders.blocks import Norm
from eartune.features.encoders.built import GRAPH_FILE, WEIGHTS_FILE, BuiltEncoder, output_names
from eartune.features.encoders.checkpoint import Checkpoint
from eartune.features.encoders.encoder import Precision
from eartune.features.encoders.pretrained import RATE
from eartune.features.encoders.transformer import add_block, add_norm
from eartune.features.graphs.graph import Graph
from eartune.features.graphs.runtime import explained_failures, new_session

# Raise a number whenever the graphs of that precision change their results.
GRAPH_VERSIONS = {"float32": 1, "int8": 3}
# What a second of audio costs in one block of the base width, on a core with only AVX2.
BLOCK_SECONDS = {"float32": 0.008, "int8": 0.0045}
BASE_WIDTH = 768


class Architecture(BuiltEncoder):
    """A stem from samples to frames, and then a stack of `depth` transformer blocks.

    Layer 0 is the stem's output, and layer n is the output of the nth block.
    """

    settings_files: ClassVar[tuple[str, ...]] = ()
    """The JSON files that it reads besides `config.json`."""
    stem_cost: ClassVar[float] = 1
    """What its stem costs, in blocks of the base width."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint

    @abstractmethod
    def add_stem(self, graph: Graph, samples: str, precision: Precision) -> tuple[str, str]:
        """Layer 0 and the first block's input, both as frames × width."""

    @abstractmethod
    def final_norm(self) -> Norm | None:
        """The normalisation that follows the last block, if there is one."""

    def add_to(
        self, graph: Graph, samples: str, *, top: int, precision: Precision
    ) -> tuple[list[str], list[str]]:
        """Add this encoder to a graph, which may go on to use its values.

        Args:
            graph: The graph to extend.
            samples: A vector of samples at 16 kHz, from one sample to 30 s long.
            top: The highest layer that is needed. The blocks above it are left out.
            precision: How the large matrix products are computed.

        Returns:
            The names of layers 0 to `top`, and those of the blocks' inputs.
        """
        stem, state = self.add_stem(graph, samples, precision)
        layers = [stem]
        block_inputs = []
        for layer in range(1, top + 1):
            block_inputs.append(state)
            state = add_block(graph, state, self.block(layer), precision)
            layers.append(state)
        if top == self.depth and (norm := self.final_norm()):
            layers[top] = add_norm(graph, state, norm)
        return layers, block_inputs

    def version(self, precision: Precision) -> str:
        return f"{GRAPH_VERSIONS[precision]}-{self.checkpoint.weights_digest}"

    def cpu_seconds(self, *, top: int, precision: Precision) -> float:
        blocks = self.stem_cost + top * (self.width / BASE_WIDTH) ** 2
        return blocks * BLOCK_SECONDS[precision]

    def graph_file(self, *, top: int, precision: Precision) -> Path:
        """The encoder alone as an ONNX file in the cache, which is built on first use."""

        def write(folder: Path) -> None:
            path = folder / GRAPH_FILE
            with explained_failures(f"the weights in {self.checkpoint.folder} do not fit together"):
                self._write_graph(path, top=top, precision=precision)
                outputs = new_session(path).run(None, {"samples": np.zeros(RATE // 10, np.float32)})
                if (width := outputs[0].shape[1]) != self.width:
                    raise ValueError(f"they are {width} wide, but config.json says {self.width}")

        identity = f"{self.version(precision)}-{self.checkpoint.settings_digest}"
        return made_once(f"onnx-{identity}-{precision}-{top}", write) / GRAPH_FILE

    def _write_graph(self, path: Path, *, top: int, precision: Precision) -> None:
        with path.with_name(WEIGHTS_FILE).open("wb") as weights:
            graph = Graph(weights)
            samples = graph.input("samples", ["samples"])
            layers, block_inputs = self.add_to(graph, samples, top=top, precision=precision)
        names = output_names(range(top + 1), range(1, top + 1))
        for name, value in zip(names, layers + block_inputs, strict=True):
            graph.output(name, value, ["frames", "width"])
        path.write_bytes(graph.model())
