"""usage: mlp_peer.py FOLDER ACCURACY

Times scikit-learn's perceptron on Fashion-MNIST until it has this test accuracy. Reading and
testing are not timed. It gets one thread and then two, and the faster is printed.
"""
import gzip
import sys
import time

import numpy as np
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

MAX_PASSES = 50


def read(folder: str, name: str) -> tuple[np.ndarray, np.ndarray]:
    with gzip.open(f"{folder}/{name}-images-idx3-ubyte.gz") as file:
        images = np.frombuffer(file.read(), np.uint8, offset=16)
    with gzip.open(f"{folder}/{name}-labels-idx1-ubyte.gz") as file:
        labels = np.frombuffer(file.read(), np.uint8, offset=8)
    return images.reshape(len(labels), -1).astype(np.float32) / 255, labels


def time_training(folder: str, target: float, threads: int) -> tuple[float, int, int, float]:
    training, test = read(folder, "train"), read(folder, "t10k")
    model = MLPClassifier((128,), batch_size=256, random_state=1)
    seconds = 0.0
    with threadpool_limits(threads):
        for passes in range(1, MAX_PASSES + 1):
            began = time.perf_counter()
            model.partial_fit(*training, classes=range(10))
            seconds += time.perf_counter() - began
            accuracy = model.score(*test)
            if accuracy >= target:
                return seconds, threads, passes, accuracy
    sys.exit(f"scikit-learn does not reach {target}")


if __name__ == "__main__":
    best = min(time_training(sys.argv[1], float(sys.argv[2]), threads) for threads in (1, 2))
    print("seconds {:.3f}, threads {}, passes {}, accuracy {:.4f}".format(*best))
