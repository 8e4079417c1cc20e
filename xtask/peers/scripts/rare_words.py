#!/usr/bin/env python3
"""A mapper: prints each word that is not in the side file common.txt, with a count of 1."""

import sys
from pathlib import Path

common = set(Path("common.txt").read_bytes().split())
for line in sys.stdin.buffer:
    sys.stdout.buffer.writelines(word + b"\t1\n" for word in line.split() if word not in common)
