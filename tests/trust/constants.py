"""The constants that several checks share."""

MIB = 1 << 20
# The minimum time for which a draining service keeps an idle connection open, with default settings.
IDLE_GRACE_SECONDS = 0.5
