"""Checks the demo's guarantees under overload, across many stops, over a high-latency link and in a long run."""
