"""Long runs under faults, to show that no count is lost."""
