"""Layouts: how the columns of a table, or a labelling tool's export, become votes."""
