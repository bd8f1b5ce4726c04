"""Summaries of behaviour that need no model, and checks of a fitted one."""
