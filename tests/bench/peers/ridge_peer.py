"""usage: ridge_peer.py FOLDER TYPE

Times scikit-learn's random features and ridge classifier on Fashion-MNIST, in float32 or float64.
Reading and testing are not timed.
"""
import sys
import time

from mlp_peer import read
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline


def time_training(folder: str, kind: str) -> tuple[float, float]:
    images, labels = read(folder, "train")
    test_images, test_labels = read(folder, "t10k")
    images = images.astype(kind)
    model = make_pipeline(
        RBFSampler(gamma=0.01, n_components=4096, random_state=1),
        RidgeClassifier(alpha=0.1, copy_X=False),
    )
    began = time.perf_counter()
    model.fit(images, labels)
    return time.perf_counter() - began, model.score(test_images.astype(kind), test_labels)


if __name__ == "__main__":
    print("seconds {:.3f}, accuracy {:.4f}".format(*time_training(sys.argv[1], sys.argv[2])))
