"""Running a model that the user wrote."""
