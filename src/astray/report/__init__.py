"""An audit's summary, drawn in the terminal or as a page."""
