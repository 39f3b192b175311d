"""Runs a command as a shell, a terminal or a job manager would, and prints what that one sees.

Usage: job.py SCENARIO SIGNAL COMMAND...  The command prints a line when it is ready, and goes on at a line of input.
"""
import os
import pty
import signal
import subprocess
import sys
import termios
import time

scenario, number, command = sys.argv[1], int(sys.argv[2]), sys.argv[3:]
SETTLE_SECONDS = 0.8


def start() -> subprocess.Popen:
    pipe = subprocess.PIPE
    job = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, preexec_fn=os.setpgrp)
    job.stdout.readline()
    return job


def finish(job: subprocess.Popen) -> None:
    time.sleep(SETTLE_SECONDS)
    print(job.communicate("\n")[0], job.returncode)


def send(kill, times: int = 1) -> None:
    job = start()
    for _ in range(times):
        kill(job.pid, number)
        time.sleep(0.1)
    finish(job)


def kill_each(group: int, _: int) -> None:
    for pid in subprocess.check_output(["pgrep", "-g", str(group)], text=True).split():
        os.kill(int(pid), number)


def stop_and_continue() -> None:
    job = start()
    os.kill(job.pid, number)
    print("stopped", os.WIFSTOPPED(os.waitpid(job.pid, os.WUNTRACED)[1]))
    os.killpg(job.pid, signal.SIGCONT)
    finish(job)


def read_to_end() -> None:
    job = start()
    print(repr(job.stdout.read()), "still running", job.poll() is None)
    job.stdin.write("\n")
    job.stdin.close()
    print(job.wait())


def in_terminal(keys: bytes) -> None:
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvp(command[0], command)
    seen = b""
    while b"ready\r\n" not in seen:
        seen += os.read(terminal, 1000)
    os.write(terminal, keys)
    time.sleep(SETTLE_SECONDS)
    os.write(terminal, b"\n")
    status = os.waitpid(pid, 0)[1]
    print(seen + os.read(terminal, 1000), status, "echo", bool(termios.tcgetattr(terminal)[3] & termios.ECHO))


{
    "wait": lambda: print(subprocess.run(command).returncode),
    "to-process": lambda: send(os.kill),
    "to-group": lambda: send(os.killpg),
    "thrice-to-group": lambda: send(os.killpg, 3),
    "to-each": lambda: send(kill_each),
    "stop": stop_and_continue,
    "read-to-end": read_to_end,
    "ctrl-c": lambda: in_terminal(b"\x03"),
    "terminal": lambda: in_terminal(b""),
}[scenario]()
