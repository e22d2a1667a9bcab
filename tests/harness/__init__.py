"""What tests are built from: worlds, fixtures and drivers of real programs. It holds no test."""
