"""The `rangefuse` command."""

import signal
import sys

from rangefuse import _native


def main() -> int:
    # Python's handler would put Ctrl-C off until the command has ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.main(["rangefuse", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
