"""`python -m agenteye`."""

from agenteye.cli import main

raise SystemExit(main())
