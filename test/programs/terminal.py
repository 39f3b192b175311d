"""Runs a command in a terminal of 80 by 24, whose keys are our input and whose output is ours.

Usage: terminal.py COMMAND...  SIGUSR1 shrinks the terminal to 50 by 12.
"""
import os
import pty
import select
import signal
import struct
import sys
from fcntl import ioctl
from termios import TIOCSWINSZ


def resize(descriptor: int, columns: int, rows: int) -> None:
    ioctl(descriptor, TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))


pid, terminal = pty.fork()
if pid == 0:
    resize(0, 80, 24)
    os.execvp(sys.argv[1], sys.argv[1:])
signal.signal(signal.SIGUSR1, lambda *_: resize(terminal, 50, 12))
while True:
    for source in select.select([0, terminal], [], [])[0]:
        try:
            data = os.read(source, 65536)
        except OSError:
            data = b""
        if not data:
            sys.exit()
        os.write(terminal if source == 0 else 1, data)
