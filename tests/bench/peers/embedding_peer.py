"""usage: embedding_peer.py ROWS WIDTH RATE WARM_STEPS

Times PyTorch's lookup, backward pass and AdaGrad step on a sparse embedding, with two threads, and
prints the median of the steps after the first WARM_STEPS. The arrays are in the current folder:

  initial.bin   float32 values, which the table's cells repeat
  gradient.bin  a float32 row for each key of a step
  keys.bin      the 64-bit keys of all steps
  rows.bin      is written: the final rows of the distinct keys, in ascending order
"""
import statistics
import sys
import time

import numpy as np
import torch


def read(name: str, dtype: type) -> torch.Tensor:
    return torch.from_numpy(np.fromfile(name, dtype))


def create_table(rows: int, width: int) -> torch.nn.Embedding:
    initial = read("initial.bin", np.float32)
    cells = initial.repeat(rows * width // len(initial) + 1)[:rows * width]
    return torch.nn.Embedding.from_pretrained(cells.view(rows, width), freeze=False, sparse=True)


def time_steps(table: torch.nn.Embedding, rate: float, steps: torch.Tensor,
               gradient: torch.Tensor) -> list[float]:
    optimizer = torch.optim.Adagrad(table.parameters(), lr=rate)
    seconds = []
    for keys in steps:
        began = time.perf_counter()
        optimizer.zero_grad(set_to_none=True)
        table(keys).backward(gradient)
        optimizer.step()
        seconds.append(time.perf_counter() - began)
    return seconds


def main(rows: int, width: int, rate: float, warm_steps: int) -> None:
    torch.set_num_threads(2)
    table = create_table(rows, width)
    gradient = read("gradient.bin", np.float32).view(-1, width)
    steps = read("keys.bin", np.int64).view(-1, len(gradient))
    seconds = time_steps(table, rate, steps, gradient)
    table.weight.detach()[steps.unique(sorted=True)].numpy().tofile("rows.bin")
    print(f"seconds {statistics.median(seconds[warm_steps:]):.6f}")


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]), int(sys.argv[4]))
