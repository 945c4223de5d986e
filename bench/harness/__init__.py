"""Measures Lastcall and other servers. To add a measurement, add an entry to one of the scenario modules."""
