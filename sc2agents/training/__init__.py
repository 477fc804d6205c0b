"""From a few options to a finished run."""
