"""What is kept on disk: results, looks and evidence."""
