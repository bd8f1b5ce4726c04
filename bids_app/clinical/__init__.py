"""Symptoms, change and reliability, estimated inside the hierarchy."""
