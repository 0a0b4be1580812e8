"""What every other layer uses: settings, errors, safe files, and helpers for text, times and addresses."""
