"""`make kafka`: run the broker in the foreground, keeping its topics in build/kafka."""

import os
import sys
from pathlib import Path

from benchmarks.broker import Broker, missing_tools

if reason := missing_tools():
    sys.exit(reason)
broker = Broker(Path("build/kafka"), 9092)
command = broker.prepare()
print(f"Starting Kafka on {broker.address}. Ctrl-C stops it.", flush=True)
os.execvp(command[0], command)
