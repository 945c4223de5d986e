"""Drills Lastcall and other servers, and writes the results to docs/drill.md."""
