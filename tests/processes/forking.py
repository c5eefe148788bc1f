"""Learners that are spared torch's import, which is most of what a server's start costs.

Each is still a process of its own that runs the same module over the same pipes, but it is forked from one
that has done the imports. This holds only for a server inside a test. A command spawns its own.
"""

import multiprocessing
import os
import runpy

from sideline.processes import interpreters


def start_interpreter(role, folder):
    return _Learner(folder) if role == "learner" else interpreters.start_interpreter(role, folder)


class _Learner:
    """As much of a `Popen` as a placement uses."""

    def __init__(self, folder):
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["sideline.learner.learner"])
        (its_input, our_output), (our_input, its_output) = (context.Pipe(duplex=False) for _ in "io")
        self._process = context.Process(target=_run, args=(its_input, its_output, folder, dict(os.environ)))
        with its_input, its_output, our_input, our_output:
            self._process.start()
            self.stdin = os.fdopen(os.dup(our_output.fileno()), "wb")
            self.stdout = os.fdopen(os.dup(our_input.fileno()), "rb")
        self.pid, self.kill = self._process.pid, self._process.kill

    def wait(self):
        self._process.join()
        return self._process.exitcode


def _run(stdin, stdout, folder, env):
    for number, end in enumerate([stdin, stdout]):
        with end:
            os.dup2(end.fileno(), number)
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update({"GRPC_VERBOSITY": "NONE"} | env)
    runpy.run_module("sideline.learner", run_name="__main__")
