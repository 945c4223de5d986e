"""The HTTP client, the process helper and the option parsers that the benchmarks share with tests/trust."""
