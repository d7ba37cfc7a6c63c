import os
import sys

if __name__ == "__main__":
    if sys.path[0] in ("", os.getcwd()):  # A job's own random.py must not stand in for Python's.
        del sys.path[0]
    from gpuscale.cli.main import main

    main()
