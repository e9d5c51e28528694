"""Moving bytes from a full region to a bank of memory that lies idle."""
