"""Walking a trial with a pole, plot by plot."""
