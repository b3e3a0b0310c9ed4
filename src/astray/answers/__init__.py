"""Putting a question to a model, and reading and labelling its answer. The audits share these."""
