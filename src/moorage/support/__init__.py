"""What every layer with I/O uses: settings, logs, metrics, HTTP, the clock and errors."""
