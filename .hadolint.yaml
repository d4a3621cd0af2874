ignored:
  - DL3008 # Debian drops superseded versions from its archive, so a pinned one stops building.
