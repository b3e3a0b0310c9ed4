"""The one place that knows transformers. Audits see only the protocols in `interface`."""
