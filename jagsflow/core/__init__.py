"""What every layer shares: errors, limits, notes, arrays, draws and files."""
