"""The canned estimators on the Adult census records, and the boosted trees beside scikit-learn's.

    $(tools/setup-peers)/jax/bin/python tools/bench/adult.py FOLDER

FOLDER has adult.data and adult.test. Both kinds of trees have their defaults, which are the same, and 100 rounds.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

ROOT = Path(__file__).resolve().parents[2]
COLUMNS = ["age", "workclass", "ftnlwg", "education", "education-num", "marital-status", "occupation", "relationship",
           "race", "sex", "capital-gain", "capital-loss", "hours-per-week", "native-country", "earnings"]


def load(path: Path) -> tuple[pd.DataFrame, pd.Series]:
    table = pd.read_csv(path, names=COLUMNS, skipinitialspace=True, na_values="?", dtype=str)
    table = table[table["age"].str.isdigit()]  # not a header or a remark
    rich = table.pop("earnings").str.startswith(">")
    numbers = ["age", "education-num", "capital-gain", "capital-loss", "hours-per-week"]
    table = table.drop(columns="ftnlwg")
    return table.astype({name: float if name in numbers else "category" for name in table}), rich


def scikit_learn(folder: Path, threads: int, repeats: int) -> dict[str, float]:
    (x, y), (test_x, test_y) = load(folder / "adult.data"), load(folder / "adult.test")
    training, predicting = [], []
    with threadpool_limits(threads):
        for _ in range(repeats):
            start = time.perf_counter()
            model = HistGradientBoostingClassifier(early_stopping=False).fit(x, y)
            training.append(time.perf_counter() - start)
            start = time.perf_counter()
            answers = model.predict(test_x)
            predicting.append(time.perf_counter() - start)
    return {"accuracy": (answers == test_y).mean(), "train": statistics.median(training), "predict": statistics.median(predicting)}


def output_of(*command: str | Path | int) -> str:
    return subprocess.run([str(word) for word in command], cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout


def wide_and_deep(folder: Path, work: Path) -> float:
    """Returns the accuracy of the best export, which was chosen on a tenth of adult.data."""
    argali = work / "argali"
    output_of("go", "build", "-o", argali, "./cmd/argali")
    train = f"--set=data.train.csv.path={folder / 'adult.data'}"
    output_of(argali, "train", "configs/adult_wide_and_deep.yaml", train, f"--set=output={work / 'run'}")
    best = max((work / "run/export/best").iterdir(), key=lambda path: int(path.name))
    test = f"--set=data.validation.csv.path={folder / 'adult.test'}"
    return json.loads(output_of(argali, "evaluate", best, "configs/adult.yaml", train, test, "--json"))["accuracy"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, nargs="+", default=sorted({1, len(os.sched_getaffinity(0))}))
    parser.add_argument("--repeats", type=int, default=7)
    args = parser.parse_args()
    folder = args.folder.resolve()
    with tempfile.TemporaryDirectory() as work:
        print(f"Wide and deep: {wide_and_deep(folder, Path(work)):.2%}\n")
        program = Path(work) / "adult"
        output_of("go", "build", "-o", program, "tools/bench/adult.go")
        print("| Trees | Threads | Accuracy | Training | Predicting |\n|---|---|---|---|---|")
        for threads in args.threads:
            ours = json.loads(output_of(program, folder, threads, args.repeats))
            for name, result in [("Argali", ours), ("scikit-learn", scikit_learn(folder, threads, args.repeats))]:
                print(f"| {name} | {threads} | {result['accuracy']:.2%} | {result['train']:.2f} s | {result['predict'] * 1000:.0f} ms |")


if __name__ == "__main__":
    main()
