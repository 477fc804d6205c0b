"""A plain network for vector observations."""

from torch import Tensor, nn

from sc2agents.envs.interface import Interface
from sc2agents.networks.body import Body, Encoding, NetworkOptions, initialised, refuse_unread
from sc2agents.networks.vectors import Vectors
from sc2agents.rollout import Inputs


class MLP(Body):
    reads_vectors_at = "layers.0.weight", 0

    def __init__(self, interface: Interface, options: NetworkOptions) -> None:
        super().__init__()
        refuse_unread("mlp", interface, "layers", "image", "units")
        self.vectors = Vectors(interface)
        self.layers = nn.Sequential()
        self.summary_size = self.vectors.size
        for _ in range(options.depth):
            self.layers.append(initialised(nn.Linear(self.summary_size, options.hidden_size)))
            self.layers.append(nn.ReLU())
            self.summary_size = options.hidden_size

    def forward(self, inputs: Inputs, state: Tensor, first: Tensor) -> Encoding:
        return Encoding(self.layers(self.vectors(inputs)), None, state)
