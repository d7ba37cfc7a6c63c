"""Small programs whose every effect must be the same under `gpuscale run` as under `python`."""

CLIENT = "Client(processes=False, n_workers=1, dashboard_address=None)"
PROCESSES = "Client(n_workers=1, threads_per_worker=1, host='127.0.0.1', dashboard_address=None)"

PLAIN = {
    "files_left_open": """
        import csv, gzip
        def row(i): return [i, i * i]
        out = open("result.csv", "w")
        csv.writer(out).writerows(map(row, range(2000)))
        packed = gzip.GzipFile("result.gz", "wb", mtime=0)
        packed.write(b"hello")
        """,
    "file_closed_by_its_last_reference": """
        import time
        def write(n):
            out = open("part", "w")
            out.write(str(n))
            sum(range(20_000))
        for n in range(1000):
            write(n)
            assert open("part").read() == str(n)
        """,
    "finalisers": """
        import weakref
        class Loud:
            def __del__(self): print("finalised", self.name)
        plain, cycle = Loud(), Loud()
        plain.name, cycle.name, cycle.me = "plain", "cycle", cycle
        weakref.finalize(plain, print, "weakref")
        """,
    "finalisers_beside_a_recording_that_lingers": """
        import ctypes, gc
        class Loud:
            def __del__(self): print("finalised")
        loud = Loud()
        # As a thread does that is still ending when Python shuts down.
        for each in [o for o in gc.get_objects() if type(o).__name__ == "OutputWatch"]:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(each))
        """,
    "temporary_folder": """
        import tempfile
        kept = tempfile.TemporaryDirectory(dir=".")
        """,
    "handler_in_another_folder": """
        import atexit, os, shutil
        os.makedirs("job/data")
        os.chdir("job")
        atexit.register(shutil.rmtree, "data")
        """,
    "handler_that_pickles": """
        import atexit, pickle, sys
        class State: pass
        def save():
            print(sys.argv)
            with open("state.pkl", "wb") as file: pickle.dump(State(), file)
        atexit.register(save)
        """,
    "handlers_in_order_after_an_error": """
        import atexit
        for n in range(3): atexit.register(print, n)
        atexit.register(lambda: 1 / 0)
        raise KeyError("x")
        """,
    "late_thread": """
        import os, threading, time
        def work():
            time.sleep(0.3)
            open("result.txt", "w").write("done")
        os.mkdir("job")
        os.chdir("job")
        threading.Thread(target=work).start()
        """,
    "daemon_thread": """
        import threading, time
        threading.Thread(target=lambda: (time.sleep(1), open("late", "w")), daemon=True).start()
        """,
    "joins_every_thread": """
        import threading, time
        time.sleep(0.1)
        print(threading.active_count())
        for each in threading.enumerate():
            if each is not threading.main_thread(): each.join()
        """,
    "executor_left_running": """
        import concurrent.futures, time
        concurrent.futures.ThreadPoolExecutor().submit(lambda: (time.sleep(0.2), print("late")))
        """,
    "exit_status": "import sys; print('out'); sys.exit(7)",
    "exit_message": "raise SystemExit('no input')",
    "exit_past_255": "raise SystemExit(259)",
    "syntax_error": "def broken(:",
    "traceback_on_stdout": """
        import sys, traceback
        traceback.print_stack(file=sys.stdout)
        sys.excepthook = lambda *error: traceback.print_exception(*error, file=sys.stdout)
        {}["x"]
        """,
    "keyboard_interrupt": "out = open('kept', 'w'); out.write('x'); raise KeyboardInterrupt",
    "hard_exit": "import os; open('lost', 'w').write('x'); print('lost'); os._exit(3)",
    "abort": "import os, resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); os.abort()",
    "killed": "import os; os.kill(os.getpid(), 9)",
    "exec": "import os, sys; os.execv(sys.executable, ['python', '-c', 'print(1); exit(4)'])",
    "sigterm_is_no_interrupt": """
        import os, signal, threading, time
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGTERM)).start()
        try: time.sleep(30)
        except KeyboardInterrupt: pass
        print("published")
        """,
    "terminates_a_forked_child": """
        import multiprocessing, time
        def slow(ready):
            try: ready.set(); time.sleep(30)
            except: print("survived")
        context = multiprocessing.get_context("fork")
        child = context.Process(target=slow, args=[ready := context.Event()])
        child.start(); ready.wait(); child.terminate(); child.join()
        print(child.exitcode)
        """,
    "fork_that_exits_in_order": """
        import atexit, gc, os, sys
        atexit.register(print, "handler")
        for _ in range(20):
            if not os.fork(): sys.exit(gc.isenabled())
            print(os.wait()[1], flush=True)
        """,
    "spawned_pool": """
        import multiprocessing, os
        def square(n): return n * n, [name for name in os.environ if "GPUSCALE_P" in name]
        if __name__ == "__main__":
            multiprocessing.set_start_method("spawn")
            with multiprocessing.Pool(1) as pool: print(pool.map(square, range(3)))
        """,
    "has_no_children": """
        import os
        try: os.wait()
        except ChildProcessError: print("none")
        """,
    "signal_handlers_and_mask": """
        import signal
        print([signal.getsignal(n) for n in signal.valid_signals()])
        print(signal.pthread_sigmask(signal.SIG_BLOCK, []))
        """,
    "waits_for_a_blocked_signal": """
        import os, signal, time
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        os.kill(os.getpid(), signal.SIGUSR1)
        time.sleep(0.1)
        print(signal.sigwait([signal.SIGUSR1]))
        """,
    "main_module": """
        import sys
        print(sys.argv, sys.orig_argv, sys.path, __file__, __spec__, __package__, list(globals()))
        print(type(__loader__), type(__builtins__), sys._getframe().f_back, sys.flags)
        """,
    "environment": "import os; print(sorted(os.environ.items()), os.umask(0))",
    "interpreter_settings": """
        import gc, sys
        print(gc.get_threshold(), gc.get_freeze_count(), sys.getprofile(), sys.getrecursionlimit())
        print({"dask", "numpy", "pandas", "click", "pydantic"} & set(sys.modules))
        """,
    "module_that_hides_pythons": "import random; print(random.MINE)",
    "standard_input": "import sys; print(sys.stdin.read().upper())",
    "closes_its_output": "import sys; print('out'); sys.stdout.close(); sys.stderr.close()",
    "redirects_its_output": """
        import os, sys
        log = open("log", "w")
        os.dup2(log.fileno(), 1); os.dup2(log.fileno(), 2)
        print("out"); print("error", file=sys.stderr)
        """,
    "removes_its_folder": "import os; os.mkdir('gone'); os.chdir('gone'); os.rmdir('../gone')",
}

WITH_DASK = {
    "client_and_file_left_open": f"""
        from distributed import Client
        def show(x): return f"result {{x}}"
        if __name__ == "__main__":
            client = {PROCESSES}
            out = open("result.txt", "w")
            out.write(show(client.submit(abs, -1).result()))
        """,
    "handlers_and_threads_after_a_client": f"""
        import atexit, os, pickle, shutil, sys, threading, time
        from distributed import Client
        class State: pass
        def save():
            with open("state.pkl", "wb") as file: pickle.dump(State(), file)
        os.makedirs("job/data"); os.chdir("job")
        atexit.register(save); atexit.register(shutil.rmtree, "data")
        with {CLIENT} as client: print(client.submit(abs, -1).result(), "pandas" in sys.modules)
        threading.Thread(target=lambda: (time.sleep(0.3), open("late", "w"))).start()
        """,
    "logs_a_tasks_error": f"""
        import dask, sys, traceback
        from distributed import Client
        client = {CLIENT}
        try: dask.delayed(divmod)(1, 0).compute()
        except ZeroDivisionError: traceback.print_exc(file=sys.stdout)
        sys.exit(5)
        """,
}
