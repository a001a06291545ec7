"""A PyTorch method after SFNet (Sheikh et al., RecSys 2019): two towers of skip blocks, and a third on their pair."""

import numpy as np
import torch
from torch import nn

from trials.contract import Model
from trials.fit.method import FitMethod
from trials.fit.rows import UNSEEN, Rows

BATCH_ROWS = 1024


class Skip(nn.Module):
    """Two layers, with a path around them."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first, self.second = nn.Linear(inputs, outputs), nn.Linear(outputs, outputs)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = torch.tanh(self.first(x))
        return x + torch.tanh(self.second(x))


class Tower(nn.Module):
    """Embeds some ids, joins them with some numbers, and narrows them to `width`."""

    def __init__(self, counts: list[int], numbers: int, embedding: int, width: int) -> None:
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(count + 1, embedding) for count in counts)  # row 0: unseen
        for table in self.tables:
            nn.init.normal_(table.weight, std=0.01)
        self.layers = nn.Sequential(Skip(len(counts) * embedding + numbers, 2 * width), Skip(2 * width, width))

    def forward(self, ids: torch.Tensor, numbers: torch.Tensor) -> torch.Tensor:
        return self.layers(
            torch.cat([*(table(own) for table, own in zip(self.tables, ids.T, strict=True)), numbers], 1)
        )


class Network(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        (customers, items, *categories), (embedding, width) = model["counts"].tolist(), model["shape"].tolist()
        self.customer = Tower([customers], 2 * (len(model["mean"]) - 1), embedding, width)
        self.article = Tower([items, *categories], 1, embedding, width)
        self.joint = nn.Sequential(Skip(4 * width, 2 * width), Skip(2 * width, width), nn.Linear(width, 3))

    def forward(self, ids: torch.Tensor, numbers: torch.Tensor) -> torch.Tensor:
        customer, article = self.customer(ids[:, :1], numbers[:, 1:]), self.article(ids[:, 1:], numbers[:, :1])
        return self.joint(torch.cat([customer, article, (customer - article).abs(), customer * article], 1))


def inputs(model: Model, rows: Rows) -> tuple[torch.Tensor, torch.Tensor]:
    """The ids from 1, with 0 for unseen; then the size, the measures, and whether each measure is missing."""
    ids = np.column_stack([rows.customer, rows.item, *rows.categories.values()]) - UNSEEN
    numbers = (np.column_stack([rows.size, *rows.numbers.values()]) - model["mean"]) / model["spread"]
    filled = np.hstack([np.nan_to_num(numbers).clip(-4, 4), np.isnan(numbers[:, 1:])], dtype=np.float32)
    return torch.from_numpy(ids).long(), torch.from_numpy(filled)


class SFNet(FitMethod):
    """A step is an epoch.

    Parameters:
        embedding, width: Of the ids' vectors, and of each tower's output.
        rate, l2: Adam's, and the penalty on the embeddings.
        hide: The share of customers that each batch treats as unseen, as many test rows' are.
    """

    step_name = "epochs"

    def setup(self) -> None:
        torch.manual_seed(self.seed)
        data, params = self.data, self.params
        numbers = np.column_stack([data.train.size, *data.train.numbers.values()])
        self.basis = {
            "counts": np.array(
                [data.customers, data.items, *(own.max() + 1 for own in data.train.categories.values())]
            ),
            "shape": np.array([params["embedding"], params["width"]]),
            "mean": np.nanmean(numbers, axis=0),
            "spread": np.nanstd(numbers, axis=0) + 1e-6,
        }
        self.network, self.epochs = Network(self.basis), 0
        named = list(self.network.named_parameters())
        groups = [
            {"params": [values for name, values in named if "tables" in name], "weight_decay": params["l2"]},
            {"params": [values for name, values in named if "tables" not in name]},
        ]
        self.optimiser = torch.optim.Adam(groups, params["rate"], fused=True)
        self.ids, self.numbers = inputs(self.basis, data.train)
        self.labels = torch.tensor(data.labels, dtype=torch.long)

    def train(self, steps: int) -> None:
        for epoch in range(self.epochs, steps):
            random = torch.Generator().manual_seed(1000 * self.seed + epoch)
            for batch in torch.randperm(len(self.labels), generator=random).split(BATCH_ROWS):
                ids = self.ids[batch]
                ids[torch.rand(len(batch), generator=random) < self.params["hide"], 0] = 0
                self.optimiser.zero_grad()
                nn.functional.cross_entropy(self.network(ids, self.numbers[batch]), self.labels[batch]).backward()
                self.optimiser.step()
        self.epochs = steps

    def model(self) -> Model:
        return self.basis | {f"net.{name}": values.numpy().copy() for name, values in self.network.state_dict().items()}

    @classmethod
    def predict(cls, model: Model, rows: Rows) -> np.ndarray:
        network = Network(model)
        network.load_state_dict({name[4:]: torch.tensor(own) for name, own in model.items() if name.startswith("net.")})
        with torch.no_grad():
            return network(*inputs(model, rows)).softmax(1).numpy().T
