"""Print the table of ratios. Run: python -m benchmarks.ratios [WORD...] to choose jobs by name."""

import argparse

from benchmarks import evaluation, overheads, raters, training  # noqa: F401 (they register their jobs)
from benchmarks.races import RACES
from benchmarks.timing import duration, race, ratio


def main(words, seconds):
    print("| Job | Ours | Rival | Its time | Ratio | Target |\n|---|--:|---|--:|--:|--:|")
    for name, prepare in RACES.items():
        if words and not any(word in name for word in words):
            continue
        try:
            ours, rivals = prepare()
        except FileNotFoundError as error:
            print(f"| {name} | | skipped: {error} | | | |")
            continue
        here = [rival.call for rival in rivals if not rival.reports_time]
        own, *times = race(ours, *here, seconds=seconds)
        first = f"{name} | {duration(own)}"
        for rival in rivals:
            theirs = rival.call() if rival.reports_time else times.pop(0) * rival.scale
            target = "" if rival.target is None else ratio(rival.target).replace(".0x", "x")
            target += ", **missed**" if theirs / own < (rival.target or 0) else ""
            scaled = "†" if rival.scale > 1 else ""
            figures = f"{duration(theirs)}{scaled} | {ratio(theirs / own)} | {target}"
            print(f"| {first} | {rival.name} | {figures} |", flush=True)
            first = "|"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--seconds", type=float, default=4, help="to spend on each job")
    main(**vars(parser.parse_args()))
