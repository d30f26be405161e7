"""Studies under `python -m scoop`. All code that depends on the internals of SCOOP 0.7.2.0 is in this package.

Unmodified, SCOOP unpickles any message to its ports on any interface, always exits with status 0, resubmits long
tasks, hangs when a worker dies and leaves orphan processes. This package keeps its options, broker, workers and
futures, and changes how they are started, connected and monitored:

    python -m scoop run.py ...    deaplab_scoop.start calls hook.py, which, only for a deaplab script, executes
      launcher.py                 which runs the broker (sockets.py) and starts on each host (hosts.py)
        supervisor.py             which starts, monitors and terminates that host's
          process.py              SCOOP workers, and on the first host the root that runs the script
            pool.py               which carries batches and their results between them
"""
