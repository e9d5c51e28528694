"""Output formats. Renderers know only the report's records."""
