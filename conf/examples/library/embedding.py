#!/usr/bin/python3
"""Two processes train one PyTorch model, whose embeddings and dense layers live in flexps.

The model predicts whether a user likes an item. Ids are sparse 64-bit numbers, and a process only
ever holds the embeddings of its batch. The tables are in barrier mode, so each step follows the
gradient of both batches, and every run gives the same model.

Without an argument it starts both processes. With a rank it is that one process, which may be
killed and started again while the other trains.
"""

import multiprocessing
import sys

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

import flexps

PROCESSES, STEPS, BATCH, WIDTH = 2, 300, 256, 8
USERS, ITEMS = 400, 200


def draw(random: np.random.Generator, size: int) -> tuple[NDArray[np.int64], torch.Tensor]:
    """Pairs of a user's id and an item's, and whether their hidden tastes agree."""
    world = np.random.default_rng(0)
    ids = world.integers(2**63, size=USERS + ITEMS)
    tastes = world.normal(size=(USERS + ITEMS, 2))
    pairs = random.integers([0, USERS], [USERS, USERS + ITEMS], size=(size, 2))
    return ids[pairs], torch.tensor(tastes[pairs].prod(axis=1).sum(axis=1) > 0).float()


def score(head: nn.Module, pairs: torch.Tensor) -> torch.Tensor:
    scores: torch.Tensor = head(pairs[:, 0] * pairs[:, 1])
    return scores.squeeze(1)


def train(rank: int) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    head = nn.Sequential(nn.Linear(WIDTH, 16), nn.ReLU(), nn.Linear(16, 1))
    # The layers become views of one vector, which flexps fills in place.
    weights = torch.cat([part.detach().flatten() for part in head.parameters()])
    torch.nn.utils.vector_to_parameters(weights, head.parameters())

    with flexps.connect() as cluster:
        embeddings = cluster.create("embeddings", width=WIDTH, init="normal", init_scale=0.3,
                                    optimizer="adam", learning_rate=0.03, sync="barrier")
        layers = cluster.create("layers", width=1, rows=len(weights), optimizer="adam",
                                learning_rate=0.01, sync="barrier")
    with embeddings, layers:
        # A process that is started again finds a clock above 0, and weights that it must keep.
        if layers.join(rank, PROCESSES).clock == 0 and rank == 0:
            layers.assign(None, weights.numpy())
        step = embeddings.join(rank, PROCESSES).clock
        layers.pull(None, out=weights.numpy())

        random = np.random.default_rng(1 + rank + PROCESSES * step)
        while step < STEPS:
            ids, likes = draw(random, BATCH)
            pairs = torch.from_numpy(embeddings.pull(ids)).requires_grad_()
            loss = nn.BCEWithLogitsLoss()(score(head, pairs), likes) / PROCESSES
            of_pairs, *of_layers = torch.autograd.grad(loss, [pairs, *head.parameters()])
            sent = embeddings.push_async(ids, of_pairs.numpy())
            gradient = torch.cat([part.flatten() for part in of_layers])
            layers.push_pull(None, gradient.numpy(), out=weights.numpy())
            sent.wait()
            step = embeddings.clock().clock

        embeddings.flush()
        layers.flush()
        if rank == 0:
            ids, likes = draw(np.random.default_rng(99), 10000)
            right = (score(head, torch.from_numpy(embeddings.pull(ids))) > 0) == (likes > 0)
            print(f"accuracy on new draws {right.float().mean().item():.3f}")


def train_all() -> None:
    # Forking is fine here, since this process never connects.
    trainers = [multiprocessing.Process(target=train, args=(rank,)) for rank in range(PROCESSES)]
    for trainer in trainers:
        trainer.start()
    for trainer in trainers:
        trainer.join()
    sys.exit(any(trainer.exitcode for trainer in trainers))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        train(int(sys.argv[1]))
    else:
        train_all()
