"""A GTP engine with one fault: `faulty_engine.py FAULT PID_FILE`. It knows one move of Duo."""

import os
import signal
import subprocess
import sys
import time

fault, pid_file = sys.argv[1:3]
REPLIES = {
    "illegal": "= a1",
    "nonsense": "= \x1b[2Jbanana",
    "pass": "= pass",
    "resign": "= RESIGN",
    "refuse": "? no idea",
    "babble": "hello",
}


def note(pid):
    with open(pid_file, "a") as file:  # noqa: PTH123
        print(pid, file=file)


def hang():
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    note(subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(300)"]).pid)
    time.sleep(300)


note(os.getpid())
if fault == "stillborn":
    sys.exit("no opening book")
for line in sys.stdin:
    command, *arguments = line.split()
    reply = "=" if command in ("clear_board", "play") else "? unknown command"
    if command == "set_game" and fault == "picky":
        reply = "? invalid argument"
    elif command == "name":
        reply = f"= {' '.join(sys.argv[3:])}"
    elif command == "genmove":
        reply = REPLIES.get(fault, "=7 E10" if arguments == ["b"] else "= J5")
        if fault == "crash":
            sys.exit("out of memory")
        elif fault == "hang":
            hang()
        elif fault == "noisy":
            sys.stderr.buffer.write(b"\xff" * 5_000_000)
        while fault == "endless":
            print("=" * 10_000)
    print(reply, end="\r\n\r\n", flush=True)
