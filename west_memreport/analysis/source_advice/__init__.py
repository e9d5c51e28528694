"""Changes of the application's source that would make its image smaller."""
