"""Where a task runs. Each executor has one entry, `execute`."""
