"""Count wheat ears. The interface for Python programs is `earcount.api`."""
