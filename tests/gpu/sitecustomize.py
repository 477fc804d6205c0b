"""With this folder on PYTHONPATH, every Python process has the emulated GPU."""

import fake_gpu  # noqa: F401
