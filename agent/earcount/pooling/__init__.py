"""Photos and clips taken plot by plot."""
