import argparse

import numpy as np

parser = argparse.ArgumentParser()
parser.add_argument("--dataset", default="blobs")
parser.add_argument("--epochs", type=int, default=10)
parser.add_argument("--lr", type=float, default=0.1)
args = parser.parse_args()

table = np.loadtxt(f"/home/author/centroids/data/{args.dataset}.csv", delimiter=",", skiprows=1)
points, labels = table[:, :2], table[:, 2].astype(int)
train, test = slice(0, None, 2), slice(1, None, 2)
centroids = np.zeros((2, 2))


def accuracy(rows):
    distances = ((points[rows, None] - centroids) ** 2).sum(axis=2)
    return (distances.argmin(axis=1) == labels[rows]).mean()


for epoch in range(args.epochs):
    for label in (0, 1):
        centroids[label] += args.lr * (points[train][labels[train] == label].mean(axis=0) - centroids[label])
    print(f"epoch {epoch} acc: {accuracy(train):.4f}")

print(f"train acc: {accuracy(train):.4f} test acc: {accuracy(test):.4f}")
np.savetxt(f"results/{args.dataset}.csv", centroids, delimiter=",")
