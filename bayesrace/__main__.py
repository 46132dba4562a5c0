"""`python -m bayesrace` is the `bayesrace` command."""

import sys

from bayesrace.cli import main

sys.exit(main())
