#!/usr/bin/env python3
"""Runs two processes of the command in its arguments on $HOST:$PORT, each with its own socket by socket activation."""

import os
import socket
import sys

FIRST_ACTIVATED_DESCRIPTOR = 3

# The harness kills only the parent, so the child needs a parent-death signal.
command = sys.argv[1:] if os.fork() else ["setpriv", "--pdeathsig=KILL", *sys.argv[1:]]
listener = socket.create_server((os.environ["HOST"], int(os.environ["PORT"])), reuse_port=True)
os.dup2(listener.fileno(), FIRST_ACTIVATED_DESCRIPTOR)
os.set_inheritable(FIRST_ACTIVATED_DESCRIPTOR, True)
os.execvpe(command[0], command, os.environ | {"LISTEN_FDS": "1", "LISTEN_PID": str(os.getpid())})
