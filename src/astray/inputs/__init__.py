"""Users' files and tables, read into questions and prompts."""
