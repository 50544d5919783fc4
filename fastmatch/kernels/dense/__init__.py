"""The paper's recurrences over whole tables."""
