import os
import time
from pathlib import Path


def on_exit(_server: object) -> None:
    time.sleep(0.3)
    with Path(os.environ["JOURNAL"]).open("a") as journal:
        journal.write(f"shutdown {os.environ['PORT']}\n")
