import argparse

import numpy as np
from sklearn.linear_model import SGDClassifier

parser = argparse.ArgumentParser()
parser.add_argument("--passes", type=int, default=20)
options = parser.parse_args()

table = np.loadtxt("/home/alex/data/seeds.csv", delimiter=",", dtype=np.float)
np.random.shuffle(table)
model = SGDClassifier(max_iter=options.passes).fit(table[:150, :-1], table[:150, -1])
print("accuracy:", model.score(table[150:, :-1], table[150:, -1]))
