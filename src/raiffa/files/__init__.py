"""Reading tables from files, with every row accounted for."""
