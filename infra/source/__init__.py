"""SOURCE: listings, key lists and labelled data sets."""
