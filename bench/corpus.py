"""How close a corpus build comes to the most that an endpoint can serve.

    python bench/corpus.py [--rows 6000] [--latency 0.2] [--concurrency 64]

The teacher is a scripted server in this process, and every third row needs a refinement. The ideal is
`concurrency / latency` calls a second. The time is that of the whole command, start-up and output included.
"""

import argparse
import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.openai_server import OpenAIServer
from support.sweeps import finish, start
from support.teacher import Teacher, at, problems


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=6000)
    parser.add_argument("--latency", type=float, default=0.2)
    parser.add_argument("--concurrency", type=int, default=64)
    args = parser.parse_args()

    known = problems(train=args.rows)
    teacher = Teacher(known, {problem.id: ["wrong", "right"] for problem in known[::3]})
    arrivals = []

    def script(body: dict) -> object:
        arrivals.append(time.monotonic())
        return teacher(body)

    with OpenAIServer(script, args.latency) as server, TemporaryDirectory() as folder:
        endpoint = at(server, concurrency=args.concurrency, input_price=1, output_price=1)
        recipe = ["corpus=fincot", f"data.ledger.train={args.rows}", "corpus.max_usd=1000"]
        began = time.monotonic()
        finish(start(Path(folder), "build", *recipe, *endpoint))
        seconds = time.monotonic() - began

    calls, ideal = len(arrivals), args.concurrency / args.latency
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{calls:,} calls, at most {server.most_in_flight} in flight; the ideal is {ideal:.0f} a second")
    for name, span in (
        ("whole command", seconds),
        ("first to last call", arrivals[-1] - arrivals[0] + args.latency),
    ):
        rate = calls / span
        print(f"{name}: {span:.1f} s, {rate:.0f} calls a second, {rate / ideal:.0%} of the ideal")
    print(f"{1000 * (used.ru_utime + used.ru_stime) / calls:.2f} ms of CPU a call")


if __name__ == "__main__":
    main()
