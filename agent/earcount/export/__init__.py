"""The table that a breeder analyses."""
